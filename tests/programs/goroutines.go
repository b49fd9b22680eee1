// For --function: 200 calls of handle, whose stacks grow and whose goroutines change threads, and
// 10 calls of fails, which panic. Each call takes at least 2 ms.
package main

import (
	"sync"
	"time"
)

//go:noinline
func descend(depth int) int {
	var frame [128]int
	if depth == 0 {
		return 0
	}
	frame[depth%len(frame)] = descend(depth - 1)
	return frame[(depth+1)%len(frame)]
}

//go:noinline
func handle(path string, depth int) int {
	var frame [1024]int // more than a new goroutine's stack
	frame[depth] = descend(depth) + len(path)
	time.Sleep(2 * time.Millisecond)
	return frame[depth/2]
}

//go:noinline
func fails() {
	time.Sleep(2 * time.Millisecond)
	panic("left")
}

func recovers() {
	defer func() { _ = recover() }()
	fails()
}

func main() {
	var running sync.WaitGroup
	for worker := 0; worker < 10; worker++ {
		running.Add(1)
		go func() {
			defer running.Done()
			for turn := 0; turn < 20; turn++ {
				handle("/orders/17"[:7], 10*turn)
			}
			recovers()
		}()
	}
	running.Wait()
	time.Sleep(300 * time.Millisecond)
}
