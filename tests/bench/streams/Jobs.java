import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Properties;
import java.util.Scanner;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.TimeWindows;

/** The jobs on Kafka Streams, with one thread. Each line of input starts it or stops it. */
public class Jobs {
    public record Order(long id, String item, int quantity, int cents, String channel) {}
    public record Customer(String name, String country) {}
    public record Total(long id, int total) {}
    public record Count(long start, long count) {}
    public record Joined(long id, String name, int cents) {}

    public static void main(String[] args) {
        String name = args[2];
        Properties settings = new Properties();
        settings.put("application.id", name);
        settings.put("bootstrap.servers", args[3]);
        settings.put("state.dir", args[4]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("enable.metrics.push", false);
        // With the default of 16 KB, the broker's cost for each request would count against it.
        settings.put("producer.batch.size", 256 * 1024);
        // It waits this long when a transaction begins before the last one has quite ended.
        settings.put("producer.retry.backoff.ms", 5);
        // Once one partition is read to its end, the other would wait behind its idle fetches.
        settings.put("consumer.fetch.max.wait.ms", 20);
        // Or a restart would first wait for the old member's session to end.
        settings.put("internal.leave.group.on.close", true);
        // A table is then restored from its own topic, and needs no changelog.
        settings.put("topology.optimization", "all");

        Scanner lines = new Scanner(System.in);
        while (true) {
            Duration window = Duration.ofMillis(Long.parseLong(args[1]));
            Topology topology = build(args[0], window, name).build(settings);
            System.out.println(name);
            lines.nextLine();
            try (KafkaStreams streams = new KafkaStreams(topology, settings)) {
                streams.start();
                lines.nextLine();
            }
        }
    }

    static StreamsBuilder build(String kind, Duration window, String name) {
        StreamsBuilder builder = new StreamsBuilder();
        var orders = builder.stream(name + "-orders", read(Order.class));
        String results = name + "-results";
        switch (kind) {
            case "filter" -> orders
                .filter((key, order) -> order.cents >= 100)
                .mapValues(order -> new Total(order.id, order.cents * order.quantity))
                .to(results, written(Total.class));
            case "count" -> orders
                .groupByKey()
                .windowedBy(TimeWindows.ofSizeWithNoGrace(window))
                .count()
                .toStream()
                .map((at, count) -> KeyValue.pair(at.key(), new Count(at.window().start(), count)))
                .to(results, written(Count.class));
            default -> orders
                .join(
                    builder.table(name + "-customers", read(Customer.class)),
                    (order, customer) -> new Joined(order.id, customer.name, order.cents))
                .to(results, written(Joined.class));
        }
        return builder;
    }

    static <T> Consumed<String, T> read(Class<T> type) {
        return Consumed.with(Serdes.String(), json(type));
    }

    static <T> Produced<String, T> written(Class<T> type) {
        return Produced.with(Serdes.String(), json(type));
    }

    static <T> Serde<T> json(Class<T> type) {
        ObjectMapper mapper = new ObjectMapper();
        ObjectReader reader = mapper.readerFor(type);
        ObjectWriter writer = mapper.writerFor(type);
        return Serdes.serdeFrom(
            (topic, value) -> value == null ? null : unchecked(() -> writer.writeValueAsBytes(value)),
            (topic, bytes) -> bytes == null ? null : unchecked(() -> reader.<T>readValue(bytes)));
    }

    interface Coding<T> {
        T run() throws IOException;
    }

    static <T> T unchecked(Coding<T> coding) {
        try {
            return coding.run();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
