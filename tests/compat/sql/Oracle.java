import java.io.*;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.time.format.*;
import java.util.*;

/** Answers one question for each line. Its words are separated by tabs. */
public class Oracle {
    static DateTimeFormatter pattern(String text, String zone) {
        return DateTimeFormatter.ofPattern(text, Locale.US).withZone(ZoneId.of(zone));
    }

    static Object answer(String[] w) {
        switch (w[0]) {
            case "format":
                return pattern(w[2], w[3]).format(Instant.ofEpochMilli(Long.parseLong(w[1])));
            case "parse":
                return ZonedDateTime.parse(w[1], pattern(w[2], w[3])).toInstant().toEpochMilli();
            case "replace":
                return w[1].replaceAll(w[2], w[3]);
            case "double":
                return Double.parseDouble(w[1]);
            case "date":
                return LocalDate.ofEpochDay(Long.parseLong(w[1]));
            default:
                Map<String, Integer> map = new HashMap<>(1);
                for (String key : w[1].split(",")) map.put(key, 0);
                return map;
        }
    }

    public static void main(String[] arguments) {
        PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
        Reader in = new InputStreamReader(System.in, StandardCharsets.UTF_8);
        new BufferedReader(in).lines().forEach(line -> {
            try {
                out.println(answer(line.split("\t", -1)));
            } catch (RuntimeException error) {
                out.println("None");
            }
        });
        out.flush();
    }
}
