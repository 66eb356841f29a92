package main

import (
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The members send JoinGroup and SyncGroup themselves. A consumer would hear of a rebalance only
// at its next heartbeat, and that timer would be all that was measured.
func rebalance() func() report {
	size := flag.Int("members", 100, "in the group, each with a connection of its own")
	duration := flag.Duration("duration", time.Second, "rebalance again and again for this long")

	return func() report {
		partitions := upTo(openTopic())
		members := make([]*member, *size)
		inParallel(*size, func(i int) {
			members[i] = &member{client: connect(patiently), groupSize: *size, partitions: partitions}
			for !members[i].rejoin() { // until the last has arrived
			}
		})
		var count int64
		watch := startStopwatch()
		for ; time.Since(watch.began) < *duration; count++ {
			inParallel(*size, func(i int) {
				members[i].round++
				if !members[i].rejoin() {
					fail("a rebalance left a member out")
				}
			})
			mustShare(members, partitions)
		}
		result := watch.counted(count)
		inParallel(*size, func(i int) { members[i].leave() })
		return result
	}
}

type member struct {
	client     *kgo.Client
	groupSize  int
	partitions []int32
	id         string
	round      int // in its subscription, since only a changed one starts a rebalance
	generation int32
	assigned   []int32
}

// rejoin says whether it got an assignment that was made for the whole group.
func (m *member) rejoin() bool {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{*topic}, UserData: fmt.Append(nil, m.round)}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.MemberID, join.ProtocolType = *topic, m.id, "consumer"
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = 45_000, 60_000
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "roundrobin", Metadata: subscription.AppendTo(nil)}}
	joined := must(join.RequestWith(ctx, m.client))
	m.id, m.generation = joined.MemberID, joined.Generation
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		return false
	}
	check(kerr.ErrorForCode(joined.ErrorCode))

	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.MemberID, sync.Generation = *topic, m.id, m.generation
	sync.ProtocolType, sync.Protocol = joined.ProtocolType, joined.Protocol
	sync.GroupAssignment = m.assign(joined.Members)
	synced := must(sync.RequestWith(ctx, m.client))
	if synced.ErrorCode == kerr.RebalanceInProgress.Code {
		return false
	}
	check(kerr.ErrorForCode(synced.ErrorCode))
	var assignment kmsg.ConsumerMemberAssignment
	check(assignment.ReadFrom(synced.MemberAssignment))
	m.assigned = assignment.Topics[0].Partitions
	return string(assignment.UserData) == fmt.Sprint(m.groupSize)
}

// assign deals the partitions out. Only the leader is told of any members.
func (m *member) assign(members []kmsg.JoinGroupResponseMember) (all []kmsg.SyncGroupRequestGroupAssignment) {
	for place, each := range members {
		share := kmsg.ConsumerMemberAssignmentTopic{Topic: *topic}
		for i := place; i < len(m.partitions); i += len(members) {
			share.Partitions = append(share.Partitions, m.partitions[i])
		}
		assignment := kmsg.ConsumerMemberAssignment{
			Topics:   []kmsg.ConsumerMemberAssignmentTopic{share},
			UserData: fmt.Append(nil, len(members)),
		}
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: each.MemberID, MemberAssignment: assignment.AppendTo(nil),
		})
	}
	return all
}

func (m *member) leave() {
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group, leave.Members = *topic, []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}
	check(kerr.ErrorForCode(must(leave.RequestWith(ctx, m.client)).ErrorCode))
}

func mustShare(members []*member, partitions []int32) {
	var assigned []int32
	for _, m := range members {
		if m.generation != members[0].generation {
			fail("members are in generations %d and %d", members[0].generation, m.generation)
		}
		assigned = append(assigned, m.assigned...)
	}
	if slices.Sort(assigned); !slices.Equal(assigned, partitions) {
		fail("the members were given the partitions %v", assigned)
	}
}
