import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;

/** Each line of input is a reader's schema, a tab and a writer's. Prints a verdict for each. */
public class Verdicts {
  public static void main(String[] arguments) {
    new BufferedReader(new InputStreamReader(System.in))
        .lines()
        .forEach(line -> System.out.println(verdict(line.split("\t"))));
  }

  static String verdict(String[] texts) {
    Schema reader, writer;
    try {
      reader = new Schema.Parser().parse(texts[0]);
      writer = new Schema.Parser().parse(texts[1]);
    } catch (RuntimeException error) {
      return "INVALID";
    }
    return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getType().name();
  }
}
