import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Answers one question for each line, with Kafka's own plugins. Values travel as JSON envelopes. */
@SuppressWarnings("unchecked")
public class Oracle {
    static final ObjectMapper JSON = new ObjectMapper();
    static final JsonConverter ENVELOPES = new JsonConverter();

    public static void main(String[] arguments) throws Exception {
        ENVELOPES.configure(Map.of("replace.null.with.default", "false"), false);
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            ObjectNode answer = JSON.createObjectNode();
            try {
                answer(JSON.readTree(line), answer);
            } catch (RuntimeException error) {
                answer.removeAll().put("error", error.toString());
            }
            out.println(answer);
            out.flush();
        }
    }

    static void answer(JsonNode question, ObjectNode answer) throws Exception {
        Object plugin = Class.forName(question.get("class").asText()).getConstructor().newInstance();
        Map<String, String> config = JSON.convertValue(question.get("config"), Map.class);
        if (plugin instanceof Predicate<?>) {
            ((Predicate<?>) plugin).configure(config);
            answer.put("result", ((Predicate<SinkRecord>) plugin).test(record(question.get("record"))));
        } else if (plugin instanceof Transformation<?>) {
            ((Transformation<?>) plugin).configure(config);
            SinkRecord result = ((Transformation<SinkRecord>) plugin).apply(record(question.get("record")));
            answer.set("result", result == null ? null : describe(result));
        } else if (plugin instanceof Converter converter) {
            converter.configure(config, false);
            if (question.has("write")) {
                SchemaAndValue given = read(question.get("write"));
                answer.put("result", converter.fromConnectData("t", given.schema(), given.value()));
            } else {
                SchemaAndValue read = converter.toConnectData("t", question.get("read").binaryValue());
                answer.put("result", write(read.schema(), read.value()));
            }
        } else if (question.has("write")) {
            SchemaAndValue given = read(question.get("write"));
            answer.put("result", ((HeaderConverter) plugin).fromConnectHeader("t", "h", given.schema(), given.value()));
        } else {
            SchemaAndValue read = ((HeaderConverter) plugin).toConnectHeader("t", "h", question.get("read").binaryValue());
            answer.put("result", write(read.schema(), read.value()));
        }
    }

    static SchemaAndValue read(JsonNode envelope) {
        byte[] bytes = envelope.isNull() ? null : envelope.asText().getBytes(StandardCharsets.UTF_8);
        return ENVELOPES.toConnectData("t", bytes);
    }

    static String write(Schema schema, Object value) {
        return value == null ? null : new String(ENVELOPES.fromConnectData("t", schema, value), StandardCharsets.UTF_8);
    }

    static SinkRecord record(JsonNode given) {
        SchemaAndValue key = read(given.get("key")), value = read(given.get("value"));
        ConnectHeaders headers = new ConnectHeaders();
        given.get("headers").forEach(header -> headers.add(header.get(0).asText(), read(header.get(1))));
        Long timestamp = given.get("timestamp").isNull() ? null : given.get("timestamp").asLong();
        return new SinkRecord(given.get("topic").asText(), 3, key.schema(), key.value(),
                value.schema(), value.value(), 42, timestamp, null, headers);
    }

    static ObjectNode describe(SinkRecord record) {
        ObjectNode node = JSON.createObjectNode().put("topic", record.topic()).put("timestamp", record.timestamp());
        node.put("key", write(record.keySchema(), record.key()));
        node.put("value", write(record.valueSchema(), record.value()));
        ArrayNode headers = node.putArray("headers");
        for (Header header : record.headers()) {
            headers.addArray().add(header.key()).add(write(header.schema(), header.value()));
        }
        return node;
    }
}
