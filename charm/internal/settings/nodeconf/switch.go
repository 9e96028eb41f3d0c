package nodeconf

import (
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
)

// switchKey is Muster's own key of a node. It goes to topology.conf, and never to slurm.conf.
const switchKey = "Switch"

// SwitchName is the rule for the name of a switch or a block.
var SwitchName = keyrules.Matching(`^\w[\w.-]{0,63}$`, "must be a plain name, such as leaf1")

var switchLabel = regexp.MustCompile(`(?:^| )` + switchKey + `=(\S+)`)

// SplitSwitch parts a node's keys into its switch, and those for slurm.conf.
func SplitSwitch(keys string) (name, others string) {
	if !strings.Contains(keys, switchKey+"=") {
		return "", keys
	}
	match := switchLabel.FindStringSubmatch(keys)
	if match == nil {
		return "", keys
	}
	return match[1], strings.TrimSpace(strings.Replace(keys, match[0], "", 1))
}
