// Reads histories of znodes as JSON, one to a line, and says of each whether it is linearizable.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/anishathalye/porcupine"
)

type operation struct {
	Client  int
	Path    string
	Began   int64
	Ended   int64
	Kind    string // get or set
	Value   string
	Version int    // that a get found, or that a set requires. -1 is any.
	Outcome string // of a set: applied, refused or unknown
}

type znode struct {
	value   string
	version int
}

func step(state, input, _ any) []any {
	before, op := state.(znode), input.(operation)
	if op.Kind == "get" {
		if before == (znode{op.Value, op.Version}) {
			return []any{before}
		}
		return nil
	}
	var states []any
	fits := op.Version == -1 || op.Version == before.version
	if fits && op.Outcome != "refused" {
		states = append(states, znode{op.Value, before.version + 1})
	}
	if op.Outcome == "unknown" || (!fits && op.Outcome == "refused") {
		states = append(states, before)
	}
	return states
}

func main() {
	model := porcupine.NondeterministicModel{Init: func() []any { return []any{znode{}} }, Step: step}
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var history []operation
		if err := input.Decode(&history); err != nil {
			panic(err)
		}
		byPath := map[string][]porcupine.Operation{}
		for _, op := range history {
			each := porcupine.Operation{ClientId: op.Client, Input: op, Call: op.Began, Return: op.Ended}
			byPath[op.Path] = append(byPath[op.Path], each)
		}
		isLinearizable := true
		for _, operations := range byPath {
			isLinearizable = isLinearizable && porcupine.CheckOperations(model.ToModel(), operations)
		}
		fmt.Println(isLinearizable)
	}
}
