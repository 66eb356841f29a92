// Plays scenarios on etcd's Raft, one to a line of JSON, and prints every node's state after each step.
package main

import (
	"encoding/json"
	"io"
	"log"
	"os"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const electionTicks = 10

type step struct {
	Action string
	Node   uint64
	Other  uint64
	Among  []uint64 // Only these hear each other.
	Lose   string   // "entries" or "replies": the leader's messages, or the answers to them
}

type scenario struct {
	Nodes uint64
	Steps []step
}

type state struct {
	Term     uint64   `json:"term"`
	IsLeader bool     `json:"is_leader"`
	Commit   uint64   `json:"commit"`
	Log      []uint64 `json:"log"`
}

type cluster struct {
	disks map[uint64]*raft.MemoryStorage
	nodes map[uint64]*raft.RawNode
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c cluster) start(id uint64) {
	c.nodes[id] = must(raft.NewRawNode(&raft.Config{
		ID: id, ElectionTick: electionTicks, HeartbeatTick: 1, Storage: c.disks[id],
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256, PreVote: true, CheckQuorum: true,
		Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}))
}

func (s step) passes(m *pb.Message) bool {
	switch m.GetType() {
	case pb.MsgApp, pb.MsgHeartbeat:
		if s.Lose == "entries" {
			return false
		}
	case pb.MsgAppResp, pb.MsgHeartbeatResp:
		if s.Lose == "replies" {
			return false
		}
	}
	return slices.Contains(s.Among, m.GetFrom()) && slices.Contains(s.Among, m.GetTo())
}

func (c cluster) settle(s step) {
	for isBusy := true; isBusy; {
		isBusy = false
		for id := uint64(1); id <= uint64(len(c.nodes)); id++ {
			if !c.nodes[id].HasReady() {
				continue
			}
			isBusy = true
			ready := c.nodes[id].Ready()
			c.disks[id].Append(ready.Entries)
			if !raft.IsEmptyHardState(ready.HardState) {
				c.disks[id].SetHardState(ready.HardState)
			}
			c.nodes[id].Advance(ready)
			for _, message := range ready.Messages {
				if s.passes(message) {
					c.nodes[message.GetTo()].Step(message)
				}
			}
		}
	}
}

func (c cluster) leads(id uint64) bool {
	return c.nodes[id].BasicStatus().RaftState == raft.StateLeader
}

// A leader's timers are the only ones that run, so that nothing depends on random timeouts.
func (c cluster) play(s step) {
	node := c.nodes[s.Node]
	switch {
	case s.Action == "campaign" && !c.leads(s.Node):
		for _, each := range c.nodes {
			each.ForgetLeader()
		}
		node.Campaign()
	case s.Action == "restart":
		c.start(s.Node)
	case s.Action == "propose" && c.leads(s.Node):
		node.Propose([]byte("x"))
	case s.Action == "hand over" && c.leads(s.Node):
		node.TransferLeader(s.Other)
	}
	c.settle(s)
	// Two timeouts pass: time to catch up, to give up a handover, and to check the quorum.
	for range 2*electionTicks + 1 {
		for id := uint64(1); id <= uint64(len(c.nodes)); id++ {
			if s.Action != "restart" && (id == s.Node || s.Action == "hand over" && id == s.Other) && c.leads(id) {
				c.nodes[id].Tick()
				c.settle(s)
			}
		}
	}
}

// The first entry stands for the members, and the indexes that are printed leave it out.
func (c cluster) states() (states []state) {
	for id := uint64(1); id <= uint64(len(c.nodes)); id++ {
		status, terms := c.nodes[id].BasicStatus(), []uint64{}
		for index := uint64(2); index <= must(c.disks[id].LastIndex()); index++ {
			terms = append(terms, must(c.disks[id].Term(index)))
		}
		states = append(states, state{status.GetTerm(), c.leads(id), status.GetCommit() - 1, terms})
	}
	return states
}

func main() {
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var given scenario
		if err := input.Decode(&given); err != nil {
			panic(err)
		}
		c, voters := cluster{map[uint64]*raft.MemoryStorage{}, map[uint64]*raft.RawNode{}}, []uint64{}
		for id := uint64(1); id <= given.Nodes; id++ {
			voters = append(voters, id)
		}
		for _, id := range voters {
			c.disks[id] = raft.NewMemoryStorage()
			members := &pb.SnapshotMetadata{Index: new(uint64(1)), ConfState: &pb.ConfState{Voters: voters}}
			c.disks[id].ApplySnapshot(&pb.Snapshot{Metadata: members})
			c.start(id)
		}
		var played [][]state
		for _, each := range given.Steps {
			c.play(each)
			played = append(played, c.states())
		}
		json.NewEncoder(os.Stdout).Encode(played)
	}
}
