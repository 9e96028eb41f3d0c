// Command crowd is the slurmctld charm with a stopwatch. Beside each real unit of the application
// "crowd" it shows the charm as many made-up ones as /etc/crowd asks for.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

type crowd struct {
	agent juju.Tools
	size  int
	// spent is the time in hook tools, which is Juju's and not the charm's.
	spent time.Duration
}

func main() {
	var err error
	if os.Args[0] == slurmctld.Program { // The charm has copied this binary there, as its exporter.
		err = slurmctld.RunProgram(context.Background(), os.Args[1:], os.Stdout)
	} else {
		err = timePass()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func timePass() error {
	start := time.Now()
	env, release := juju.LocalEnvironment()
	size, _ := os.ReadFile("/etc/crowd")
	tools := &crowd{agent: env.Tools}
	tools.size, _ = strconv.Atoi(string(size))
	env.Tools = tools

	var inSlurm time.Duration
	programs := env.Host.Runner
	env.Host.Runner = host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		if cmd.Name == "scontrol" || cmd.Name == "squeue" {
			defer addTime(&inSlurm, time.Now())
		}
		return programs.Run(ctx, cmd)
	})
	err := juju.Dispatch(context.Background(), slurmctld.New(), env)
	release()
	status, _ := os.ReadFile("/proc/self/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if os.Getenv("CROWD_REPORT") != "" {
		own := time.Since(start) - tools.spent - inSlurm
		fmt.Println(own.Seconds(), inSlurm.Seconds(), strings.Fields(peak)[0])
	}
	return err
}

// addTime adds the time since start to a total.
func addTime(total *time.Duration, start time.Time) { *total += time.Since(start) }

func (c *crowd) Call(ctx context.Context, call juju.ToolCall) (host.Output, error) {
	defer addTime(&c.spent, time.Now())
	if call.Name == "relation-get" {
		if number, _ := strconv.Atoi(strings.TrimPrefix(call.Args[len(call.Args)-1], "crowd/")); number > 0 {
			bag, err := json.Marshal(madeUpBag(number))
			return host.Output{Stdout: bag}, err
		}
	}
	out, err := c.agent.Call(ctx, call)
	switch {
	case call.Name == "relation-list" && !slices.Contains(call.Args, "--app"):
		out.Stdout = c.addUnits(out.Stdout, `"crowd/%d",`)
	case call.Name == "goal-state":
		out.Stdout = c.addUnits(out.Stdout, `"crowd/%d":{"status":"active","since":"2030-01-01 00:00:00Z"},`)
	}
	return out, err
}

func (c *crowd) addUnits(answer []byte, format string) []byte {
	at := strings.Index(string(answer), `"crowd/0"`)
	if at < 0 {
		return answer
	}
	longer := slices.Clone(answer[:at])
	for number := 1; number <= c.size; number++ {
		longer = fmt.Appendf(longer, format, number)
	}
	return append(longer, answer[at:]...)
}

// madeUpBag gives the node a loopback address, where slurmctld is refused at once.
func madeUpBag(number int) juju.Bag {
	id := strconv.Itoa(number)
	return juju.Bag{
		"version": "1", "name": "crowd-" + id, "instance": "made-up-" + id, "hostname": "juju-1a2b3c-" + id,
		"address": fmt.Sprintf("127.1.%d.%d", number/250, 1+number%250), "container": "true", "configured": "true", "health": "healthy",
		"parameters":    "Boards=1 CoresPerSocket=32 CPUs=128 MemSpecLimit=7700 RealMemory=256000 SocketsPerBoard=2 ThreadsPerCore=2",
		"slurm-version": "24.11.5", "gres": "[]", "keys": "6f1c0d52-7a0e-4c55-9a53-0c5d0e3f8b11,,",
	}
}
