package main

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// openTopic creates the topic if -create says so, and returns its number of partitions.
func openTopic() int {
	client := connect()
	defer client.Close()
	admin := kadm.NewClient(client)
	if *create > 0 {
		createTopic(admin)
		return *create
	}
	detail := must(admin.ListTopics(ctx, *topic))[*topic]
	check(detail.Err)
	return len(detail.Partitions)
}

// createTopic waits for a cluster that is still starting, or electing its controller.
func createTopic(admin *kadm.Client) {
	admin.SetTimeoutMillis(5000) // Kafka at times does the work and replies only then.
	for {
		_, err := admin.CreateTopic(ctx, int32(*create), int16(*replicas), nil, *topic)
		if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			return
		}
		var refusal *kerr.Error
		if errors.As(err, &refusal) && !refusal.Retriable && refusal != kerr.InvalidReplicationFactor {
			fail("%v", err)
		}
		time.Sleep(*backoff)
	}
}

// writeToEach returns once every one of the partitions has acknowledged a record.
func writeToEach(client *kgo.Client, partitions []int32, key, value []byte) []*kgo.Record {
	var records []*kgo.Record
	for _, partition := range partitions {
		records = append(records, &kgo.Record{Partition: partition, Key: key, Value: value})
	}
	check(client.ProduceSync(ctx, records...).FirstErr())
	return records
}

func upTo(count int) []int32 {
	partitions := make([]int32, count)
	for i := range partitions {
		partitions[i] = int32(i)
	}
	return partitions
}

// connectReader reads every partition from its start.
func connectReader(partitions int) *kgo.Client {
	offsets := map[int32]kgo.Offset{}
	for _, partition := range upTo(partitions) {
		offsets[partition] = kgo.NewOffset().At(0)
	}
	return connectReaderAt(offsets)
}

func connectReaderAt(offsets map[int32]kgo.Offset) *kgo.Client {
	return connect(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{*topic: offsets}),
		kgo.FetchMaxWait(500*time.Millisecond), // Java's default
	)
}

func poll(reader *kgo.Client, each func(*kgo.Record)) {
	fetches := reader.PollFetches(ctx)
	check(fetches.Err())
	fetches.EachRecord(each)
}
