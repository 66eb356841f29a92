import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import org.apache.kafka.common.utils.Exit;

/**
 * Runs Kafka's tools one after another in this JVM, since starting one costs more than any tool.
 *
 * A request is a line of base64 fields: standard input, the main class, then its arguments.
 * The answer is a line with the exit status, then standard output and error in base64.
 */
public class ToolRunner {
    // Scala and log4j keep the first streams that they see, so these are emptied, never replaced.
    private static final ByteArrayOutputStream OUT = new ByteArrayOutputStream();
    private static final ByteArrayOutputStream ERR = new ByteArrayOutputStream();

    private static String answer;

    private static class Exited extends Error {}

    public static void main(String[] ignored) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in));
        var answers = System.out;
        System.setOut(new PrintStream(OUT, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(ERR, true, StandardCharsets.UTF_8));
        Exit.setShutdownHookAdder((name, hook) -> {});
        Exit.setExitProcedure((status, message) -> {
            finish(status);
            throw new Exited();
        });
        for (String line; (line = requests.readLine()) != null; ) {
            run(line.split(" ", -1));
            answers.println(answer);
        }
        System.exit(0);
    }

    private static void run(String[] fields) throws ReflectiveOperationException {
        answer = null;
        OUT.reset();
        ERR.reset();
        System.setIn(new ByteArrayInputStream(Base64.getDecoder().decode(fields[0])));
        var main = Class.forName(text(fields[1])).getMethod("main", String[].class);
        var arguments = Arrays.stream(fields).skip(2).map(ToolRunner::text).toArray(String[]::new);
        try {
            main.invoke(null, (Object) arguments);
            finish(0);
        } catch (InvocationTargetException uncaught) {
            uncaught.getCause().printStackTrace();
            finish(1);
        }
    }

    /** Only the first call counts: a tool may catch Exited and go on, where a process is gone. */
    private static void finish(int status) {
        if (answer == null) {
            answer = status + " " + encoded(OUT) + " " + encoded(ERR);
        }
    }

    private static String text(String field) {
        return new String(Base64.getDecoder().decode(field), StandardCharsets.UTF_8);
    }

    private static String encoded(ByteArrayOutputStream stream) {
        return Base64.getEncoder().encodeToString(stream.toByteArray());
    }
}
