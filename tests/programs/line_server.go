// Answers each line of a client. "collect" collects garbage, and "rebuild" computes.
package main

import (
	"bufio"
	"fmt"
	"net"
	"runtime"
)

var kept [][]*int
var index [1 << 12]int

//go:noinline
func rebuildIndex() {
	for i := 0; i < 3000000; i++ {
		index[i%len(index)] += i
	}
}

func serve(client net.Conn) {
	for lines := bufio.NewScanner(client); lines.Scan(); client.Write([]byte("\n")) {
		switch lines.Text() {
		case "collect":
			runtime.GC()
		case "rebuild":
			rebuildIndex()
		}
	}
}

func main() {
	for i := 0; i < 200000; i++ {
		kept = append(kept, []*int{new(int)})
	}
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	fmt.Println("port", listener.Addr().(*net.TCPAddr).Port)
	for {
		client, _ := listener.Accept()
		go serve(client)
	}
}
