package state

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"syscall"
	"time"
)

// heartbeatName is the file that the slurmctld in control rewrites, if there is a standby. Without the file, no standby takes over.
const heartbeatName = "heartbeat"

// Heartbeat is the content of Slurm's heartbeat file. The zero value means that there is no such file.
type Heartbeat struct {
	Time time.Time
	// Index is the writer's index among the controllers in slurm.conf.
	Index int
}

// ReadHeartbeat reads the heartbeat file, which holds the time and the index as two 64-bit numbers.
func (s Store) ReadHeartbeat(timeout time.Duration) (Heartbeat, error) {
	return read(s, timeout, func() (Heartbeat, error) {
		data, err := s.host.ReadFile(s.Directory + "/" + heartbeatName)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) {
			return Heartbeat{}, nil
		}
		if len(data) < 16 {
			return Heartbeat{}, err
		}
		seconds := binary.BigEndian.Uint64(data)
		index := binary.BigEndian.Uint64(data[8:])
		return Heartbeat{Time: time.Unix(int64(seconds), 0), Index: int(index)}, nil
	})
}

// PreventTakeover deletes the heartbeat file, after this unit's slurmctld has stopped. No standby takes over until
// that slurmctld runs again and writes a new one.
func (s Store) PreventTakeover() error {
	return s.write(func() error {
		_, err := s.host.RemoveFile(s.Dir() + "/" + heartbeatName)
		return err
	})
}
