package shop;

import java.util.concurrent.atomic.AtomicInteger;

public class Mailer {
    private final AtomicInteger sent = new AtomicInteger();

    public void send() {
        new Thread(sent::incrementAndGet).start();
    }

    public int sent() {
        return sent.get();
    }
}
