package shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class MailerTest {
    @Test
    public void sendsInTheBackground() throws Exception {
        Mailer mailer = new Mailer();
        mailer.send();
        Thread.sleep(200);
        assertEquals(1, mailer.sent());
    }
}
