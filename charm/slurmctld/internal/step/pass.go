package step

// Pass numbers the passes of one hook, from 0.
type Pass int

// MaxPasses bounds the passes of one hook. What is left waits for the timer.
const MaxPasses = 5

// commandPasses is how many passes may give Slurm commands and leave the files to a later pass.
// Commands often let the layout go a step further, which saves a reconfigure.
const commandPasses = 2

// IsFirst reports whether the hook has made no pass yet.
func (p Pass) IsFirst() bool { return p == 0 }

// Left counts the passes that the hook may make after this one.
func (p Pass) Left() int { return MaxPasses - 1 - int(p) }

// IsLast reports whether no pass will follow to see what this one changes.
func (p Pass) IsLast() bool { return p.Left() <= 0 }

// CommandsComeFirst reports whether a load or a move waits for the commands of this pass.
func (p Pass) CommandsComeFirst() bool { return p < commandPasses }
