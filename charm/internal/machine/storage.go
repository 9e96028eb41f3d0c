package machine

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

// ErrHung means that a file system has not answered in time.
var ErrHung = errors.New("hangs")

// Within runs f, which uses a file system that may hang, and returns [ErrHung] once the timeout has passed.
// f may go on after that, so it must share nothing with its caller.
func Within[T any](h host.Host, timeout time.Duration, f func() (T, error)) (T, error) {
	if !h.Concurrent {
		return f()
	}
	type result struct {
		value T
		err   error
	}
	ended := make(chan result, 1)
	go func() {
		value, err := f()
		ended <- result{value, err}
	}()
	select {
	case end := <-ended:
		return end.value, end.err
	case <-time.After(timeout):
		var none T
		return none, ErrHung
	}
}

// MountOf returns the mount point and the type of the file system that a path lies on. It does not
// touch that file system.
func MountOf(h host.Host, path string) (point, kind string) {
	table, _ := h.ReadFile("/proc/mounts")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) > 2 && len(fields[1]) >= len(point) && strings.HasPrefix(path+"/", strings.TrimSuffix(fields[1], "/")+"/") {
			point = fields[1]
			kind = fields[2]
		}
	}
	return point, kind
}

// FreeBytes returns the room that is left beside an open file, for a user other than root. known is unset
// if the file system does not say.
func FreeBytes(file afero.File) (free int64, known bool) {
	if simulated, ok := file.(interface{ FreeBytes() int64 }); ok {
		return simulated.FreeBytes(), true
	}
	free, total := statfs(file)
	return free, total > 0
}

// TotalBytes returns the size of the file system that an open file lies on, or 0 if the file system does not say.
func TotalBytes(file afero.File) int64 {
	_, total := statfs(file)
	return total
}

func statfs(file afero.File) (free, total int64) {
	var space syscall.Statfs_t
	onDisk, ok := file.(*os.File)
	if !ok || syscall.Fstatfs(int(onDisk.Fd()), &space) != nil {
		return 0, 0
	}
	blockSize := int64(space.Bsize) //nolint:unconvert // Bsize is narrower on macOS.
	return int64(space.Bavail) * blockSize, int64(space.Blocks) * blockSize
}

// SyncAll flushes the file system that a folder lies on, which is far quicker than a sync of each new file.
func SyncAll(ctx context.Context, h host.Host, dir string) error {
	_, err := h.Run(ctx, host.Command{Name: "sync", Args: []string{"--file-system", dir}, Timeout: 10 * time.Minute})
	return err
}
