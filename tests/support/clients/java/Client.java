import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.*;

/** Kafka's Java client behind the commands of ../README.md. It compiles with 3.9 and with 4. */
public class Client {
    private final String bootstrap;
    private Producer<String, String> producer;
    private Consumer<String, String> consumer;
    private Admin admin;

    private Client(String bootstrap) {
        this.bootstrap = bootstrap;
    }

    public static void main(String[] arguments) throws Exception {
        var client = new Client(arguments[0]);
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            var words = line.split(" ");
            var result = new StringJoiner(" ").add("ok");
            try {
                client.run(words[0], Arrays.copyOfRange(words, 1, words.length), result);
                System.out.println(result);
            } catch (Exception error) {
                System.out.println(("error " + error + " " + error.getCause()).replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    private void run(String command, String[] args, StringJoiner result) throws Exception {
        switch (command) {
            case "producer" -> openProducer(args[0], args.length > 1 ? args[1] : null);
            case "send" -> send(args, result);
            case "begin" -> producer.beginTransaction();
            case "commit" -> producer.commitTransaction();
            case "abort" -> producer.abortTransaction();
            case "send-offset" ->
                producer.sendOffsetsToTransaction(offset(args), consumer.groupMetadata());
            case "consumer" -> openConsumer(args[0], args[1], args[2], args.length > 3 ? args[3] : "classic");
            case "poll" -> {
                for (var r : consumer.poll(Duration.ofMillis(100))) {
                    result.add(r.partition() + ":" + r.offset() + ":" + r.key() + ":" + r.value());
                }
            }
            case "commit-offset" -> consumer.commitSync(offset(args));
            case "close" -> close();
            default -> administer(command, args, result);
        }
    }

    private void openProducer(String codec, String transactionalId) {
        var settings = settings();
        settings.put("compression.type", codec);
        settings.put("transactional.id", transactionalId);
        producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        if (transactionalId != null) producer.initTransactions();
    }

    private void send(String[] args, StringJoiner result) throws Exception {
        var sent = new ArrayList<Future<RecordMetadata>>();
        for (var word : Arrays.copyOfRange(args, 2, args.length)) {
            var pair = word.split(":");
            var record = new ProducerRecord<>(args[0], Integer.valueOf(args[1]), pair[0], pair[1]);
            record.headers().add("from", "test".getBytes(UTF_8));
            sent.add(producer.send(record));
        }
        for (var future : sent) result.add("" + future.get().offset());
    }

    private void openConsumer(String topic, String group, String isolation, String protocol) {
        var settings = settings();
        settings.put("group.id", group);
        settings.put("isolation.level", isolation);
        settings.put("auto.offset.reset", "earliest");
        settings.put("enable.auto.commit", false);
        settings.put("group.protocol", protocol);
        if (protocol.equals("classic")) settings.put("heartbeat.interval.ms", 200);
        settings.put("fetch.max.wait.ms", 100);
        consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
    }

    private void close() {
        if (consumer != null) consumer.close();
        if (producer != null) producer.close();
        consumer = null;
        producer = null;
    }

    private void administer(String command, String[] args, StringJoiner result) throws Exception {
        if (admin == null) admin = Admin.create(settings());
        var name = args.length > 0 ? args[0] : "";
        var names = List.of(name);
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, name);
        switch (command) {
            case "version" ->
                admin.metrics().entrySet().stream()
                    .filter(metric -> metric.getKey().name().equals("version"))
                    .limit(1)
                    .forEach(metric -> result.add("" + metric.getValue().metricValue()));
            case "create-topic" -> {
                var topic = new NewTopic(name, Integer.parseInt(args[1]), (short) 3);
                admin.createTopics(List.of(topic.configs(Map.of(args[2], args[3])))).all().get();
            }
            case "describe-topic" -> {
                var topic = admin.describeTopics(names).allTopicNames().get().get(name);
                topic.partitions().forEach(p -> result.add(p.partition() + ":" + p.leader().id()));
            }
            case "add-partitions" -> {
                var total = NewPartitions.increaseTo(Integer.parseInt(args[1]));
                admin.createPartitions(Map.of(name, total)).all().get();
            }
            case "delete-topic" -> admin.deleteTopics(names).all().get();
            case "describe-config" -> {
                var config = admin.describeConfigs(List.of(resource)).all().get().get(resource);
                result.add(config.get(args[1]).value());
            }
            case "alter-config" -> {
                var entry = new ConfigEntry(args[1], args[2]);
                var edit = new AlterConfigOp(entry, AlterConfigOp.OpType.SET);
                admin.incrementalAlterConfigs(Map.of(resource, List.of(edit))).all().get();
            }
            case "delete-records" -> {
                var before = RecordsToDelete.beforeOffset(Long.parseLong(args[2]));
                admin.deleteRecords(Map.of(partition(args), before)).all().get();
            }
            case "list-groups" ->
                admin.listConsumerGroups().all().get().forEach(g -> result.add(g.groupId()));
            case "describe-group" -> {
                var group = admin.describeConsumerGroups(names).all().get().get(name);
                result.add(group.state() + " " + group.members().size());
            }
            case "group-offsets" ->
                admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get()
                    .forEach((p, committed) -> result.add(p.partition() + ":" + committed.offset()));
            case "delete-group" -> admin.deleteConsumerGroups(names).all().get();
            case "describe-transaction" ->
                result.add("" + admin.describeTransactions(names).description(name).get().state());
            default -> throw new IllegalArgumentException("unknown command " + command);
        }
    }

    private Map<String, Object> settings() {
        return new HashMap<>(Map.of("bootstrap.servers", bootstrap, "enable.metrics.push", false));
    }

    private static TopicPartition partition(String[] args) {
        return new TopicPartition(args[0], Integer.parseInt(args[1]));
    }

    private static Map<TopicPartition, OffsetAndMetadata> offset(String[] args) {
        return Map.of(partition(args), new OffsetAndMetadata(Long.parseLong(args[2])));
    }
}
