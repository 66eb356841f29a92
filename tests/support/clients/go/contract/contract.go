// Package contract serves the commands of ../../README.md.
package contract

import (
	"bufio"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

// Call is one command's arguments, and the words of its result.
type Call struct {
	Args   []string
	result []string
}

// Int is the argument at that index, as a number.
func (c *Call) Int(index int) int64 {
	return Must(strconv.ParseInt(c.Args[index], 10, 64))
}

// Add puts one word in the result.
func (c *Call) Add(format string, values ...any) {
	c.result = append(c.result, fmt.Sprintf(format, values...))
}

// Check ends the command if there is an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is Check for a call that also has a value.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Serve answers commands until the input ends. Its version is that of the module.
func Serve(module string, run func(command string, call *Call)) {
	input := bufio.NewScanner(os.Stdin)
	input.Buffer(nil, 1<<24)
	for input.Scan() {
		words := strings.Fields(input.Text())
		if words[0] == "version" {
			fmt.Println("ok", version(module))
		} else {
			fmt.Println(answer(run, words[0], &Call{Args: words[1:]}))
		}
	}
}

func answer(run func(string, *Call), command string, call *Call) (line string) {
	defer func() {
		if failure := recover(); failure != nil {
			line = strings.ReplaceAll(fmt.Sprint("error ", failure), "\n", " ")
		}
	}()
	run(command, call)
	return "ok " + strings.Join(call.result, " ")
}

func version(module string) string {
	build, _ := debug.ReadBuildInfo()
	for _, dependency := range build.Deps {
		if dependency.Path == module {
			return strings.TrimPrefix(dependency.Version, "v")
		}
	}
	panic(module + " is not in this build")
}
