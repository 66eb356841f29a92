import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.kstream.internals.KTableImpl;
import org.apache.kafka.streams.processor.internals.ProcessorTopology;
import org.apache.kafka.streams.state.*;
import org.apache.kafka.streams.state.internals.*;

/** Each method takes away one of the differences that docs/streams/api.md lists, and no more. */
@SuppressWarnings({"unchecked", "rawtypes"})
class Differences {
    /** A left join with a global table drops a record whose foreign key is null. */
    static String neverNull(String key) {
        return key == null ? "absent" : key;
    }

    /** An aggregate gives its initial value as the old value of a key's first result. */
    static KTable<String, String> withTrueOldValues(String name, KTable<String, String> table) {
        return table.toStream().toTable(Materialized.as(name));
    }

    /** A filter sends tombstones for rows that it never passed, unless a later step needs old values. */
    static KTable<String, String> knowingOldValues(KTable<String, String> table) {
        ((KTableImpl) table).enableSendingOldValues(true);
        return table;
    }

    /** A foreign-key join sends tombstones for rows that have no result. */
    static KTable<String, String> withoutIdleTombstones(String name, KTable<String, String> table) {
        Set<String> present = new HashSet<>();
        return table.toStream()
            .filter((k, v) -> v == null ? present.remove(k) : present.add(k) || true)
            .toTable(Materialized.as(name));
    }

    /** A sliding window may send one update twice. */
    static KStream<String, String> withoutRepeats(KStream<String, String> results) {
        Set<String> seen = new HashSet<>();
        return results.filter((k, v) -> seen.add(k + v));
    }

    /** In a join, a record with no value moves the time, though it is then dropped. */
    static KStream<String, String> withValues(KStream<String, String> stream) {
        return stream.filter((k, v) -> v != null);
    }

    /** An outer join remembers its earliest unmatched record wrongly, and so may send it late. */
    static void forgetEarliestUnmatched(TopologyTestDriver driver) {
        try {
            for (var node : ((ProcessorTopology) field(driver, "processorTopology").get(driver)).processors()) {
                Object processor = field(node, "processor").get(node);
                if (processor != null && field(processor, "sharedTimeTracker") != null) {
                    Object tracker = field(processor, "sharedTimeTracker").get(processor);
                    field(tracker, "minTime").set(tracker, Long.MIN_VALUE);
                }
            }
        } catch (IllegalAccessException error) {
            throw new IllegalStateException(error);
        }
    }

    private static Field field(Object owner, String name) {
        for (Class<?> kind = owner.getClass(); kind != null; kind = kind.getSuperclass()) {
            for (Field field : kind.getDeclaredFields()) {
                if (field.getName().equals(name) && field.trySetAccessible()) return field;
            }
        }
        return null;
    }

    /** A join forgets a record one millisecond before its last partner may come. */
    static StreamJoined<String, String, String> keepingTheirLastMillisecond(String name, JoinWindows windows) {
        long size = windows.size(), kept = size + windows.gracePeriodMs();
        WindowBytesStoreSupplier[] stores = new WindowBytesStoreSupplier[2];
        Arrays.setAll(stores, side -> new InMemoryWindowBytesStoreSupplier(name + "-" + side, kept + 1, size, true) {
            @Override
            public long retentionPeriod() {
                return kept;
            }
        });
        return StreamJoined.with(stores[0], stores[1]);
    }

    /** A record joins a session that has closed, for as long as the store happens to keep that. */
    static SessionBytesStoreSupplier hidingClosedSessions(String name, long grace) {
        return new InMemorySessionBytesStoreSupplier(name, Duration.ofDays(1).toMillis()) {
            @Override
            public SessionStore<Bytes, byte[]> get() {
                var store = super.get();
                long[] firstOpen = {0};
                Class<?>[] kinds = {SessionStore.class};
                return (SessionStore) Proxy.newProxyInstance(getClass().getClassLoader(), kinds, (self, method, given) -> {
                    if (method.getName().equals("findSessions") && given.length == 3) {
                        firstOpen[0] = Math.max(firstOpen[0], (long) given[1] - grace);
                        given[1] = Math.max((long) given[1], firstOpen[0]);
                    }
                    return method.invoke(store, given);
                });
            }
        };
    }
}
