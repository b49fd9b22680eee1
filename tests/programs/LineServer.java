import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.HashMap;
import java.util.Map;

/** Answers each line of one client. "collect" collects garbage, and "sleep" sleeps. */
public class LineServer {
    static final Map<Integer, int[]> kept = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 100000; i++)
            kept.put(i, new int[4]);
        ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        System.out.println("port " + listener.getLocalPort());
        Socket client = listener.accept();
        BufferedReader lines = new BufferedReader(new InputStreamReader(client.getInputStream()));
        OutputStream answers = client.getOutputStream();
        for (String line; (line = lines.readLine()) != null;) {
            if (line.equals("collect"))
                System.gc();
            if (line.equals("sleep"))
                Thread.sleep(5);
            answers.write('\n');
        }
    }
}
