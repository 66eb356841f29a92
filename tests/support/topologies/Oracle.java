import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import java.util.zip.CRC32;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.Stores;

/** Reads a case on each line, and prints what each of its steps sent. It mirrors building.py. */
@SuppressWarnings({"unchecked", "rawtypes", "deprecation"})
public class Oracle {
    final StreamsBuilder builder = new StreamsBuilder();
    final List<Object> built = new ArrayList<>();
    TopologyTestDriver driver;

    public static void main(String[] arguments) throws Exception {
        var json = new ObjectMapper();
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            Object answer;
            try {
                answer = new Oracle().run(json.readTree(line), arguments[0]);
            } catch (RuntimeException error) {
                answer = error + ": " + error.getCause();
            }
            System.out.println(json.writeValueAsString(answer));
        }
    }

    List<List<Object>> run(JsonNode given, String directory) {
        for (JsonNode step : given.get("steps")) {
            Object result = build(step, built.size());
            if (result instanceof KTable table) table.toStream().to("out-" + built.size());
            if (result instanceof KStream stream) stream.to("out-" + built.size());
            built.add(result);
        }
        var settings = new Properties();
        settings.put("application.id", "oracle");
        settings.put("state.dir", directory);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 0);
        settings.put("dsl.store.suppliers.class", BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
        // Or else closed windows are looked for only once in a second of the wall clock.
        settings.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", 0L);
        settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);
        try (var closed = driver = new TopologyTestDriver(builder.build(), settings)) {
            List<List<Object>> sent = new ArrayList<>();
            for (JsonNode record : given.get("records")) {
                driver.createInputTopic(record.get(0).asText(), new StringSerializer(), new StringSerializer())
                    .pipeInput(record.get(1).textValue(), record.get(2).textValue(), record.get(3).asLong());
                List<Object> caused = new ArrayList<>();
                for (int n = 0; n < built.size(); n++) {
                    var topic = driver.createOutputTopic("out-" + n, new StringDeserializer(), new StringDeserializer());
                    while (!topic.isEmpty()) {
                        var each = topic.readRecord();
                        caused.add(Arrays.asList(n, each.key(), each.value(), each.timestamp()));
                    }
                }
                sent.add(caused);
            }
            return sent;
        }
    }

    static long hash(Object... parts) {
        var crc = new CRC32();
        crc.update(Arrays.toString(parts).getBytes(StandardCharsets.UTF_8));
        return crc.getValue() >> 8;
    }

    static String mix(Object... parts) {
        String text = Arrays.toString(parts);
        return text.length() > 40 ? "#" + hash(text) : text;
    }

    static String keyFor(int salt, String key, String value) {
        long n = hash(salt, key, value) % 10;
        return n == 9 ? null : "k" + n % 3;
    }

    static String valueFor(int salt, String value) {
        return hash(salt, value) % 8 == 0 ? null : mix(salt, value);
    }

    static List<String> several(int salt, String value) {
        List<String> values = new ArrayList<>();
        for (int n = 0; n < hash(salt, value) % 3; n++) values.add(mix(n, value));
        return values;
    }

    static Duration ms(JsonNode step, String name) {
        return Duration.ofMillis(step.get(name).asLong());
    }

    Object build(JsonNode step, int salt) {
        String op = step.get("op").asText();
        JsonNode inputs = step.get("inputs");
        if (inputs.isEmpty()) {
            String topic = "in-" + salt;
            if (op.equals("versioned")) {
                return builder.table(topic, Materialized.<String, String>as(
                    Stores.persistentVersionedKeyValueStore("s" + salt, ms(step, "history"))));
            }
            return op.equals("stream") ? builder.stream(topic)
                : op.equals("table") ? builder.table(topic) : builder.globalTable(topic);
        }
        Object first = built.get(inputs.get(0).asInt());
        Object other = built.get(inputs.get(inputs.size() - 1).asInt());
        return first instanceof KStream stream
            ? onStream(op, step, salt, stream, other)
            : onTable(op, step, salt, (KTable) first, (KTable) other);
    }

    Object onStream(String op, JsonNode step, int salt, KStream<String, String> stream, Object other) {
        String how = step.path("how").asText();
        ValueJoiner<String, String, String> joiner = (a, b) -> mix(a, b);
        switch (op) {
            case "filter": return stream.filter((k, v) -> hash(salt, k, v) % 4 != 0);
            case "peek": return stream.peek((k, v) -> {});
            case "map": return stream.map((k, v) -> KeyValue.pair(keyFor(salt, k, v), valueFor(salt, v)));
            case "map_values": return stream.mapValues(v -> valueFor(salt, v));
            case "select_key": return stream.selectKey((k, v) -> keyFor(salt, k, v));
            case "flat_map_values": return stream.flatMapValues(v -> several(salt, v));
            case "flat_map":
                return stream.flatMap((k, v) ->
                    several(salt, v).stream().map(each -> KeyValue.pair(keyFor(salt, k, each), each)).toList());
            case "branch":
                return stream.split(Named.as("b" + salt))
                    .branch((k, v) -> hash(salt, k, v) % 3 == 0, Branched.as("0"))
                    .branch((k, v) -> hash(salt, k, v) % 2 == 0, Branched.as("1"))
                    .defaultBranch(Branched.as("2"))
                    .get("b" + salt + step.get("number").asText());
            case "merge": return stream.merge((KStream<String, String>) other);
            case "repartition": return stream.filter((k, v) -> k != null).repartition();
            case "to_table": return stream.toTable(Materialized.as("s" + salt));
            case "aggregate": return aggregate(step, salt, stream, other);
            case "table_join":
                var table = (KTable<String, String>) other;
                return how.equals("inner") ? stream.join(table, joiner) : stream.leftJoin(table, joiner);
            case "global_join":
                var global = (GlobalKTable<String, String>) other;
                KeyValueMapper<String, String, String> on = (k, v) -> Differences.neverNull(keyFor(salt, k, v));
                return how.equals("inner") ? stream.join(global, on, joiner) : stream.leftJoin(global, on, joiner);
            case "stream_join":
                KStream<String, String> left = side(step, stream), right = side(step, (KStream) other);
                var windows = (step.get("eager").asBoolean()
                        ? JoinWindows.of(ms(step, "before")).grace(ms(step, "grace"))
                        : JoinWindows.ofTimeDifferenceAndGrace(ms(step, "before"), ms(step, "grace")))
                    .after(ms(step, "after"));
                // A record is stored, and so serialized, just before it is joined.
                var serde = Serdes.serdeFrom((topic, value) -> {
                    Differences.forgetEarliestUnmatched(driver);
                    return value == null ? null : value.getBytes(StandardCharsets.UTF_8);
                }, new StringDeserializer());
                var stores = Differences.keepingTheirLastMillisecond("s" + salt, windows)
                    .withValueSerde(serde).withOtherValueSerde(serde);
                return how.equals("inner") ? left.join(right, joiner, windows, stores)
                    : how.equals("left") ? left.leftJoin(right, joiner, windows, stores)
                    : left.outerJoin(right, joiner, windows, stores);
            default: throw new IllegalArgumentException(op);
        }
    }

    KStream<String, String> side(JsonNode step, KStream<String, String> stream) {
        return Differences.withValues(stream).filter((k, v) -> k != null || step.get("null_keys").asBoolean());
    }

    Object aggregate(JsonNode step, int salt, KStream<String, String> stream, Object other) {
        var grouped = step.get("regroups").asBoolean()
            ? stream.groupBy((k, v) -> keyFor(salt, k, v)) : stream.groupByKey();
        String how = step.get("how").asText(), window = step.get("window").asText();
        Reducer<String> reducer = (a, b) -> mix(a, b);
        Aggregator<String, String, String> add = (k, v, a) -> mix(a, k, v);
        if (how.equals("cogroup")) {
            var others = ((KStream<String, String>) other).groupByKey();
            return cogroup(step, salt, grouped.cogroup(add).cogroup(others, (k, v, a) -> mix(v, a)));
        }
        if (window.equals("none")) {
            return Differences.withTrueOldValues("s" + salt, how.equals("count") ? grouped.count().mapValues(n -> n.toString())
                : how.equals("reduce") ? grouped.reduce(reducer) : grouped.aggregate(() -> "", add));
        }
        var emit = step.get("emit").asText().equals("final") ? EmitStrategy.onWindowClose() : EmitStrategy.onWindowUpdate();
        Duration size = ms(step, "size"), grace = ms(step, "grace");
        Materialized kept = window.equals("session")
            ? Materialized.as(Differences.hidingClosedSessions("s" + salt, grace.toMillis()))
            : Materialized.as("s" + salt).withRetention(Duration.ofDays(1));
        KTable<Windowed<String>, ?> table;
        if (window.equals("session")) {
            var sessions = grouped.windowedBy(SessionWindows.ofInactivityGapAndGrace(size, grace)).emitStrategy(emit);
            table = how.equals("count") ? sessions.count(kept) : how.equals("reduce") ? sessions.reduce(reducer, kept)
                : sessions.aggregate(() -> "", add, (k, a, b) -> a.isEmpty() ? b : mix(a, b), kept);
        } else {
            var windows = (window.equals("sliding")
                    ? grouped.windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(size, grace))
                    : grouped.windowedBy(TimeWindows.ofSizeAndGrace(size, grace).advanceBy(ms(step, "advance"))))
                .emitStrategy(emit);
            table = how.equals("count") ? windows.count(kept) : how.equals("reduce") ? windows.reduce(reducer, kept)
                : windows.aggregate(() -> "", add, kept);
        }
        return window.equals("sliding") ? Differences.withoutRepeats(unwindowed(table)) : unwindowed(table);
    }

    Object cogroup(JsonNode step, int salt, CogroupedKStream<String, String> streams) {
        Duration size = ms(step, "size"), grace = ms(step, "grace");
        Materialized kept = Materialized.as("s" + salt).withRetention(Duration.ofDays(1));
        return switch (step.get("window").asText()) {
            case "none" -> streams.aggregate(() -> "");
            case "session" -> unwindowed(streams.windowedBy(SessionWindows.ofInactivityGapAndGrace(size, grace))
                .aggregate(() -> "", (Merger<String, String>) (k, a, b) -> a.isEmpty() ? b : mix(a, b), kept));
            default -> unwindowed(streams.windowedBy(TimeWindows.ofSizeAndGrace(size, grace).advanceBy(ms(step, "advance")))
                .aggregate(() -> "", kept));
        };
    }

    static KStream<String, String> unwindowed(KTable<Windowed<String>, ?> table) {
        return table.toStream()
            .map((w, v) -> KeyValue.pair(w.key(), w.window().start() + "-" + w.window().end() + "=" + v));
    }

    Object onTable(String op, JsonNode step, int salt, KTable<String, String> table, KTable<String, String> other) {
        String how = step.path("how").asText();
        ValueJoiner<String, String, String> joiner = (a, b) -> mix(a, b);
        switch (op) {
            case "filter": return Differences.knowingOldValues(table.filter((k, v) -> hash(salt, k, v) % 4 != 0));
            case "map_values": return table.mapValues(v -> mix(salt, v));
            case "materialize": return table.mapValues(v -> v, Materialized.as("s" + salt));
            case "to_stream": return table.toStream();
            case "regroup":
                var grouped = table.groupBy((k, v) -> KeyValue.pair(keyFor(salt, k, v), v));
                return how.equals("count") ? grouped.count().mapValues(n -> n.toString())
                    : how.equals("reduce") ? grouped.reduce((a, v) -> mix(a, "+", v), (a, v) -> mix(a, "-", v))
                    : grouped.aggregate(() -> "", (k, v, a) -> mix(a, "+", v), (k, v, a) -> mix(a, "-", v));
            case "key_join":
                return how.equals("inner") ? table.join(other, joiner)
                    : how.equals("left") ? table.leftJoin(other, joiner) : table.outerJoin(other, joiner);
            case "foreign_key_join":
                java.util.function.Function<String, String> on = v -> keyFor(salt, null, v);
                return Differences.withoutIdleTombstones("s" + salt,
                    how.equals("inner") ? table.join(other, on, joiner) : table.leftJoin(other, on, joiner));
            default: throw new IllegalArgumentException(op);
        }
    }
}
