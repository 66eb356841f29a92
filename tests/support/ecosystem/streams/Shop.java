import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** Counts each customer's orders, and pairs orders with payments. Arguments: BOOTSTRAP STATE_DIR */
public class Shop {
    public static void main(String[] arguments) {
        var streams = new KafkaStreams(topology(), settings(arguments[0], arguments[1]));
        streams.setGlobalStateRestoreListener(new RestoreReport());
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    static Topology topology() {
        var builder = new StreamsBuilder();
        // Both are keyed by the order's id. An order's value is "CUSTOMER STATUS".
        KStream<String, String> orders = builder.stream("orders");
        KStream<String, String> payments = builder.stream("payments");
        var placed = orders.filter((id, order) -> order.endsWith(" placed"));

        placed.map((id, order) -> KeyValue.pair(order.split(" ")[0], id))
                .groupByKey()
                .count(Materialized.as("counts"))
                .toStream()
                .mapValues(count -> count.toString())
                .to("order-counts");

        // With this much grace no record is late, so the order of arrival cannot change the result.
        var window = JoinWindows.ofTimeDifferenceAndGrace(Duration.ofSeconds(10), Duration.ofDays(1));
        placed.join(payments, (order, means) -> order + " " + means, window, StreamJoined.as("paid"))
                .to("paid-orders");
        return builder.build();
    }

    static Properties settings(String bootstrap, String stateDirectory) {
        var settings = new Properties();
        settings.put("application.id", "shop");
        settings.put("bootstrap.servers", bootstrap);
        settings.put("state.dir", stateDirectory);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("replication.factor", 3);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // Without a cache every step of a count is written, so none can be lost or repeated unseen.
        settings.put("statestore.cache.max.bytes", 0);
        settings.put("commit.interval.ms", 500);
        settings.put("session.timeout.ms", 6000);
        settings.put("heartbeat.interval.ms", 1000);
        settings.put("enable.metrics.push", false);
        return settings;
    }

    static class RestoreReport implements StateRestoreListener {
        public void onRestoreStart(TopicPartition changelog, String store, long start, long end) {}

        public void onBatchRestored(TopicPartition changelog, String store, long end, long count) {}

        public void onRestoreEnd(TopicPartition changelog, String store, long count) {
            System.out.println("restored " + changelog + " " + count);
        }
    }
}
