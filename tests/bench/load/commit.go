package main

import (
	"flag"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A new cluster has no coordinators until it has created their topics.
var patiently = kgo.RequestRetries(10_000)

func commit() func() report {
	connections := flag.Int("connections", 1, "clients, each of which commits for a group of its own")
	duration := flag.Duration("duration", time.Second, "stop after this long")

	return func() report {
		partitions := upTo(openTopic())
		committers := make([]*committer, *connections)
		inParallel(*connections, func(i int) {
			group := fmt.Sprint("bench-commit-", i)
			committers[i] = &committer{connect(patiently), group, partitions, 0}
			committers[i].commitNext()
		})
		var count atomic.Int64
		watch := startStopwatch()
		inParallel(*connections, func(i int) {
			for time.Since(watch.began) < *duration {
				committers[i].commitNext()
				count.Add(1)
			}
		})
		result := watch.counted(count.Load())
		inParallel(*connections, func(i int) { committers[i].mustBeStored() })
		return result
	}
}

type committer struct {
	client     *kgo.Client
	group      string
	partitions []int32
	offset     int64
}

// commitNext does without kadm, which would ask for metadata before each commit.
func (c *committer) commitNext() {
	c.offset++
	offsets := kmsg.OffsetCommitRequestTopic{Topic: *topic}
	for _, partition := range c.partitions {
		offsets.Partitions = append(offsets.Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: partition, Offset: c.offset, LeaderEpoch: -1, Metadata: new(string),
		})
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = c.group, []kmsg.OffsetCommitRequestTopic{offsets}
	for _, result := range must(request.RequestWith(ctx, c.client)).Topics[0].Partitions {
		check(kerr.ErrorForCode(result.ErrorCode))
	}
}

func (c *committer) mustBeStored() {
	stored := must(kadm.NewClient(c.client).FetchOffsets(ctx, c.group))
	for _, partition := range c.partitions {
		if found, _ := stored.Lookup(*topic, partition); found.At != c.offset {
			fail("%s committed %d for partition %d, but has %d", c.group, c.offset, partition, found.At)
		}
	}
}
