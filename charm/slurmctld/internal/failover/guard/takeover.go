package guard

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// awaitTakeover returns why a slurmctld that scontrol takeover has shut down must stay down for now.
// systemd starts it again within seconds, and as the first controller it would take control straight back.
// Its successor needs time to take over, and then to put itself first in slurm.conf. Neither wait is
// endless, since the request may have been a plain scontrol shutdown, and Juju may be down.
func (m Machine) awaitTakeover(shared state.Shared, rivals []state.Report, index int) error {
	shutdown, found := m.lastShutdown()
	if !found {
		return nil
	}
	waited := m.Host.Clock.Now().Sub(shutdown)
	timeout := shared.Published.Files.Timeout()
	for _, rival := range rivals {
		inControl := rival.Unit == shared.Control.Unit
		switch {
		case rival.Started.After(shutdown):
			// This run of the rival has had no request to take over.
		case !inControl && waited < timeout/2:
			return fmt.Errorf("it was shut down, and %s may be taking over", rival.Unit)
		case inControl && index == 0 && waited < 2*timeout:
			return fmt.Errorf("%s has taken over, and has yet to list this unit as its standby", rival.Unit)
		}
	}
	return nil
}

func (m Machine) lastShutdown() (_ time.Time, found bool) {
	text, _ := m.Host.ReadFile(service.ShutdownPath)
	seconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return time.Unix(seconds, 0), err == nil
}
