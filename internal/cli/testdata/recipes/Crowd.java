// Precedes the manual's recipe. Takes IDs in threads, and prints every ID.
import java.io.*;
import java.net.Socket;

class Crowd {
    public static void main(String[] args) throws Exception {
        var socket = new Socket("localhost", 6380);
        var replies = new BufferedReader(new InputStreamReader(socket.getInputStream()));
        var orders = new Blocks(size -> {
            try {
                var count = Long.toString(size);
                socket.getOutputStream().write(("*3\r\n$6\r\nINCRBY\r\n$5\r\norder\r\n$" + count.length() + "\r\n" + count + "\r\n").getBytes());
                return Long.parseLong(replies.readLine().substring(1));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        for (int i = 0; i < 4; i++) {
            new Thread(() -> {
                var ids = new StringBuilder();
                for (int j = 0; j < 2500; j++) ids.append(orders.next()).append('\n');
                System.out.print(ids);
            }).start();
        }
    }
}
