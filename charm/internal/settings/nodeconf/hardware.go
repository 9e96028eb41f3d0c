package nodeconf

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Hardware is what slurmd -C found.
type Hardware struct {
	// Params is the node's line less NodeName.
	Params slurmconf.Params
	// AutoDetect is the mechanism that found GPUs, such as "nvml", if any did.
	AutoDetect string
}

var autoDetected = regexp.MustCompile(`(?i)with Autodetect=(\w+)`)

// ParseHardware reads the output of slurmd -C.
func ParseHardware(output string) (Hardware, error) {
	for line := range strings.Lines(output) {
		records, err := slurmconf.Parse(line)
		if err != nil || len(records) == 0 || !records[0][0].Is("NodeName") {
			continue
		}
		params, err := Policy.Clean(records[0][1:].Without("UpTime"))
		if err != nil {
			return Hardware{}, fmt.Errorf("cannot read the output of slurmd -C: %w", err)
		}
		hardware := Hardware{Params: params.Sorted()}
		if match := autoDetected.FindStringSubmatch(output); match != nil {
			hardware.AutoDetect = strings.ToLower(match[1])
		}
		return hardware, nil
	}
	return Hardware{}, fmt.Errorf("cannot read the output of slurmd -C: no NodeName line in %s", scalar.Quote(output))
}
