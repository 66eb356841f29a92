import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.*;
import java.util.function.BinaryOperator;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.kstream.internals.KTableImpl;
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

    /** In an outer join, a record that can have no partner moves the time but closes no window. */
    static KStream<String, String> withNullsAside(
            KStream<String, String> left, KStream<String, String> right, BinaryOperator<KStream<String, String>> join,
            ValueJoiner<String, String, String> joiner, boolean isOuter) {
        Predicate<String, String> isWhole = (k, v) -> k != null && v != null;
        return join.apply(left.filter(isWhole), right.filter(isWhole))
            .merge(left.filter((k, v) -> k == null && v != null).mapValues(v -> joiner.apply(v, null)))
            .merge(right.filter((k, v) -> k == null && v != null && isOuter).mapValues(v -> joiner.apply(null, v)));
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
