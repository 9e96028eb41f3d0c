package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

var (
	now = time.Unix(1000, 0)
	own = state.Control{Unit: "a/0", Term: 1}
)

func ago(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

// judgement is a look at a daemon whose SlurmctldTimeout is 60 seconds.
type judgement struct {
	known    state.Guard
	seen     observation
	answered bool
	port     port
	want     string
}

func (j judgement) judge() (signal string, next state.Guard) {
	j.known.Held = own
	j.seen.now = now
	j.seen.timeout = time.Minute
	j.seen.allAnswer = func() bool { return j.answered }
	j.seen.ports = func() []port { return []port{j.port} }
	return judge(j.known, j.seen)
}

func TestJudgeADaemonThatRuns(t *testing.T) {
	lately := ago(29)
	longAgo := ago(31)
	for name, c := range map[string]judgement{
		"its heartbeat is fresh":                 {known: state.Guard{Rivals: true}, seen: observation{control: own, beat: lately}},
		"another has taken control":              {seen: observation{control: state.Control{Unit: "a/1", Term: 2}, beat: lately}, answered: true, want: kill},
		"its heartbeat has stopped":              {known: state.Guard{Rivals: true}, seen: observation{control: own, beat: longAgo}, want: pause},
		"it has stopped, and no rival runs":      {seen: observation{control: own, beat: longAgo}},
		"the standbys hear from it otherwise":    {known: state.Guard{Rivals: true}, seen: observation{control: own, beat: longAgo}, answered: true},
		"the storage has just begun to hang":     {known: state.Guard{Rivals: true, Safe: lately}, seen: observation{storage: machine.ErrHung}},
		"it has hung for half a timeout":         {known: state.Guard{Rivals: true, Safe: longAgo}, seen: observation{storage: machine.ErrHung}, want: pause},
		"it hangs, and there is no standby":      {seen: observation{storage: machine.ErrHung, alone: true}},
		"it is gone, and there is a standby":     {known: state.Guard{Rivals: true, Safe: now}, seen: observation{storage: state.ErrNotMounted}, answered: true, want: pause},
		"it is gone, and there is none":          {seen: observation{storage: state.ErrNotMounted, alone: true}, want: pause},
		"it is full, and a controller is silent": {known: state.Guard{Problem: "full", Safe: longAgo}, seen: observation{control: own, beat: lately}, want: pause},
		"it is full, and all of them answer":     {known: state.Guard{Problem: "full", Safe: longAgo}, seen: observation{control: own}, answered: true},
	} {
		signal, next := c.judge()
		assert.Equal(t, c.want, signal, name)
		assert.Equal(t, c.want == pause, next.Paused, name)
	}
}

func TestJudgeAPausedDaemon(t *testing.T) {
	gone := observation{storage: state.ErrNotMounted}
	with := func(r rival) observation { return observation{control: own, rivals: []rival{r}} }
	for name, c := range map[string]judgement{
		"another has taken control":              {known: state.Guard{Safe: now}, seen: observation{control: state.Control{Unit: "a/1", Term: 2}}, want: kill},
		"the storage is still full":              {known: state.Guard{Problem: "full"}, seen: observation{control: own}},
		"it is back, and no rival runs":          {seen: observation{control: own}, want: resume},
		"it is back in good time":                {known: state.Guard{Safe: ago(49)}, seen: with(rival{fresh: true}), want: resume},
		"it is back too close to a takeover":     {known: state.Guard{Safe: ago(51)}, seen: with(rival{fresh: true})},
		"it is back, and the takeover is due":    {known: state.Guard{Safe: ago(60)}, seen: with(rival{fresh: true}), want: kill},
		"it is back, and the rival may be dead":  {known: state.Guard{Safe: ago(60)}, seen: with(rival{})},
		"it is back, and the rival is new":       {seen: with(rival{fresh: true, started: ago(3)}), want: resume},
		"it is back, and the first has started":  {known: state.Guard{Safe: now}, seen: with(rival{fresh: true, started: ago(3), outranks: true})},
		"it is back, and pings were answered":    {known: state.Guard{Answered: ago(29)}, seen: with(rival{fresh: true}), want: resume},
		"it is back, and that was too long ago":  {known: state.Guard{Answered: ago(31)}, seen: with(rival{fresh: true})},
		"it is away, and no takeover is due":     {known: state.Guard{Rivals: true, Safe: ago(59)}, seen: gone, port: portOpen},
		"it is away, and the takeover is due":    {known: state.Guard{Rivals: true, Safe: ago(60)}, seen: gone, port: portOpen, want: kill},
		"it is away, and a rival has started":    {seen: gone, port: portOpen, want: kill},
		"it is away, and the rival has stopped":  {known: state.Guard{Rivals: true}, seen: gone, port: portClosed},
		"it is away, and the rival is cut off":   {known: state.Guard{Rivals: true}, seen: gone, port: portSilent, want: kill},
		"it is away, and the other died earlier": {seen: gone, port: portSilent},
		"a dead rival holds one of the files":    {known: state.Guard{Rivals: true}, seen: observation{storage: machine.ErrHung, fileHangs: true}, port: portSilent},
	} {
		c.known.Paused = true
		signal, next := c.judge()
		assert.Equal(t, c.want, signal, name)
		assert.Equal(t, c.known.Safe, next.Safe, "%s: no standby hears a paused daemon", name)
	}
}
