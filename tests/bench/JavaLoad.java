import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Writes through Java's producer as fast as it can. producers.py describes the input and output. */
public class JavaLoad {
    private static final Callback CHECK = (metadata, error) -> {
        if (error != null) {
            System.err.println("a write failed: " + error);
            Runtime.getRuntime().halt(1);
        }
    };

    public static void main(String[] arguments) throws IOException {
        byte[] value = new byte[Integer.parseInt(arguments[0])];
        new Random().nextBytes(value);
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(write(words[0], words[1], Double.parseDouble(words[2]), value));
        }
    }

    private static String write(String bootstrap, String topic, double seconds, byte[] value) {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "enable.metrics.push", false);
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
            // This opens the connections before the clock starts.
            int partitions = producer.partitionsFor(topic).size();
            for (int index = 0; index < partitions; index++) {
                producer.send(new ProducerRecord<>(topic, index, null, value), CHECK);
            }
            producer.flush();

            System.out.println("{\"timing\": true}");
            double began = now(), cpu = cpuSeconds();
            long sent = 0;
            for (; now() - began < seconds; sent++) {
                producer.send(new ProducerRecord<>(topic, value), CHECK);
            }
            producer.flush();
            double took = now() - began;
            return String.format(
                    "{\"records\": %s, \"mb_per_s\": %s, \"driver_cores\": %s}",
                    sent + partitions, sent * value.length / 1e6 / took, (cpuSeconds() - cpu) / took);
        }
    }

    private static double now() {
        return System.nanoTime() / 1e9;
    }

    private static double cpuSeconds() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos() / 1e9;
    }
}
