// KafkaJS behind the commands of ../README.md.

const readline = require('node:readline')
const { setTimeout: sleep } = require('node:timers/promises')
const { CompressionTypes, ConfigResourceTypes, Kafka, Partitioners } = require('kafkajs')

const kafka = new Kafka({
  brokers: process.argv[2].split(','),
  // Its own logger writes to the standard output, where the answers go.
  logCreator: () => ({ label, log }) => console.error(label, JSON.stringify(log)),
})
const codecs = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }
const received = []
let admin, producer, compression, transaction, consumer, groupId

const topicResource = name => ({ type: ConfigResourceTypes.TOPIC, name })

async function endTransaction(how) {
  const ending = transaction
  transaction = undefined
  await ending[how]()
}

const commands = {
  version: () => [require('kafkajs/package.json').version],

  async producer(codec, transactionalId) {
    compression = codecs[codec]
    producer = kafka.producer({
      transactionalId,
      idempotent: true,
      maxInFlightRequests: 1,
      createPartitioner: Partitioners.DefaultPartitioner,
    })
    await producer.connect()
  },
  async send(topic, partition, ...pairs) {
    const messages = pairs
      .map(pair => pair.split(':'))
      .map(([key, value]) => ({ key, value, partition: +partition, headers: { from: 'test' } }))
    const [sent] = await (transaction ?? producer).send({ topic, messages, compression })
    return messages.map((_, index) => +sent.baseOffset + index)
  },
  async begin() {
    transaction = await producer.transaction()
  },
  commit: () => endTransaction('commit'),
  abort: () => endTransaction('abort'),
  async 'send-offset'(topic, partition, offset) {
    const topics = [{ topic, partitions: [{ partition: +partition, offset }] }]
    await transaction.sendOffsets({ consumerGroupId: groupId, topics })
  },

  async consumer(topic, group, isolation) {
    groupId = group
    consumer = kafka.consumer({
      groupId,
      readUncommitted: isolation === 'read_uncommitted',
      // When its coordinator dies, it uses up its retries, starts anew, and waits out its old self.
      retry: { maxRetryTime: 1000 },
      sessionTimeout: 10000,
      heartbeatInterval: 200,
      maxWaitTimeInMs: 100,
    })
    await consumer.connect()
    await consumer.subscribe({ topics: [topic], fromBeginning: true })
    await consumer.run({
      autoCommit: false,
      async eachMessage({ partition, message: { offset, key, value } }) {
        received.push(`${partition}:${offset}:${key}:${value}`)
      },
    })
  },
  async poll() {
    await sleep(50)
    return received.splice(0)
  },
  async 'commit-offset'(topic, partition, offset) {
    await consumer.commitOffsets([{ topic, partition: +partition, offset }])
  },
  async close() {
    await consumer?.disconnect()
    await producer?.disconnect()
    consumer = producer = transaction = undefined
    received.length = 0
  },
}

const adminCommands = {
  async 'create-topic'(topic, partitions, name, value) {
    const counts = { numPartitions: +partitions, replicationFactor: 3 }
    const topics = [{ topic, ...counts, configEntries: [{ name, value }] }]
    // Its wait gives up if the broker that it asks has yet to hear of the topic.
    await admin.createTopics({ topics, waitForLeaders: false })
  },
  async 'describe-topic'(topic) {
    const { topics } = await admin.fetchTopicMetadata({ topics: [topic] })
    return topics[0].partitions.map(({ partitionId, leader }) => `${partitionId}:${leader}`)
  },
  async 'add-partitions'(topic, total) {
    await admin.createPartitions({ topicPartitions: [{ topic, count: +total }] })
  },
  async 'delete-topic'(topic) {
    await admin.deleteTopics({ topics: [topic] })
  },
  async 'describe-config'(topic, name) {
    const wanted = { ...topicResource(topic), configNames: [name] }
    const { resources } = await admin.describeConfigs({ resources: [wanted] })
    return resources[0].configEntries.map(entry => entry.configValue)
  },
  async 'alter-config'(topic, name, value) {
    const resource = { ...topicResource(topic), configEntries: [{ name, value }] }
    await admin.alterConfigs({ resources: [resource] })
  },
  async 'delete-records'(topic, partition, offset) {
    await admin.fetchTopicOffsets(topic) // It does not load the topic's metadata by itself.
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: +partition, offset }] })
  },
  'list-groups': async () => (await admin.listGroups()).groups.map(group => group.groupId),
  async 'describe-group'(group) {
    const [{ state, members }] = (await admin.describeGroups([group])).groups
    return [state, members.length]
  },
  async 'group-offsets'(group) {
    const [{ partitions }] = await admin.fetchOffsets({ groupId: group })
    return partitions.map(({ partition, offset }) => `${partition}:${offset}`)
  },
  async 'delete-group'(group) {
    await admin.deleteGroups([group])
  },
}

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [command, ...args] = line.split(' ')
    // An admin client asks after every topic that it has met, and fails once one is deleted.
    admin = kafka.admin()
    try {
      if (command in adminCommands) await admin.connect()
      const run = commands[command] ?? adminCommands[command]
      console.log(['ok', ...((await run(...args)) ?? [])].join(' '))
    } catch (error) {
      console.log(`error ${error}`.replaceAll('\n', ' '))
    }
    await admin.disconnect()
  }
  process.exit()
}

main()
