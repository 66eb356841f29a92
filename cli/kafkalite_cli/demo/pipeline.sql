-- Every change to a row gives it a new version, so polling for higher ones makes a changelog.
-- Polling cannot see a row that has been deleted, so this shop cancels its orders instead.
CREATE SOURCE CONNECTOR `shop` WITH (
  'connector.class' = 'JdbcSource',
  'connection.url' = 'jdbc:sqlite:${shop}',
  'table.whitelist' = 'customers,orders',
  'mode' = 'incrementing',
  'incrementing.column.name' = 'version',
  'poll.interval.ms' = '100',
  'tasks.max' = '2',
  'transforms' = 'key,id',
  'transforms.key.type' = 'org.apache.kafka.connect.transforms.ValueToKey',
  'transforms.key.fields' = 'id',
  'transforms.id.type' = 'org.apache.kafka.connect.transforms.ExtractField$Key',
  'transforms.id.field' = 'id'
);

CREATE TABLE customers (id BIGINT PRIMARY KEY, country STRING)
  WITH (KAFKA_TOPIC = 'customers', FORMAT = 'JSON');
CREATE TABLE orders (id BIGINT PRIMARY KEY, customer BIGINT, cents BIGINT, status STRING)
  WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');

-- When a customer moves or an order is cancelled, its cents are taken out of the old sum.
CREATE TABLE revenue WITH (KAFKA_TOPIC = 'revenue') AS
  SELECT c.country, COUNT(*) AS `orders`, SUM(o.cents) AS `cents`
  FROM orders o JOIN customers c ON o.customer = c.id
  WHERE o.status = 'paid'
  GROUP BY c.country;

CREATE SINK CONNECTOR `reports` WITH (
  'connector.class' = 'JdbcSink',
  'connection.url' = 'jdbc:sqlite:${reports}',
  'topics' = 'revenue',
  'insert.mode' = 'upsert',
  'pk.mode' = 'record_key',
  'pk.fields' = 'country',
  'delete.enabled' = 'true'
);
