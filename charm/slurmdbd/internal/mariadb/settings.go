package mariadb

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

var memTotal = regexp.MustCompile(`(?m)^MemTotal:\s+(\d+) kB$`)

// totalMemory returns the machine's memory in MiB.
func totalMemory(h host.Host) (int, error) {
	text, err := h.ReadFile("/proc/meminfo")
	if err != nil {
		return 0, fmt.Errorf("cannot read the size of the memory: %w", err)
	}
	match := memTotal.FindSubmatch(text)
	if match == nil {
		return 0, errors.New("cannot read the size of the memory: /proc/meminfo has no MemTotal")
	}
	kib, err := strconv.Atoi(string(match[1]))
	return kib >> 10, err
}

// bufferPool returns innodb_buffer_pool_size for a machine, both in MiB. Slurm's manual asks for 5 to 50 percent of the
// memory, and at least 4 GiB. This is the least that does, since the machine may be a controller or a login node too.
func bufferPool(memory int) int {
	// MemTotal differs a little from boot to boot, which should not restart the server.
	const step = 128
	roundedDown := func(mib int) int { return mib / step * step }
	wanted := max(4096, roundedDown(memory/20+step-1))
	return max(step, min(wanted, roundedDown(memory/2)))
}

// settings has every option of the server, which reads no other file. An older MariaDB skips the "loose" one. The largest
// packet is MariaDB's own limit, since it must exceed any max_script_size.
const settings = `# Written by Muster; changes are lost.
[mariadbd]
datadir=%s
socket=%s
skip-networking
character-set-server=utf8mb4
innodb_buffer_pool_size=%dM
innodb_log_file_size=%dM
innodb_lock_wait_timeout=900
innodb_default_row_format=dynamic
loose-innodb_snapshot_isolation=OFF
max_allowed_packet=1G
`

func spec(memory int) systemd.Spec {
	pool := bufferPool(memory)
	return systemd.Spec{
		Description: "MariaDB for slurmdbd",
		Command:     paths.DaemonDir + "/mariadbd --defaults-file=" + settingsPath,
		Before:      []string{"slurmdbd.service"},
		Settings: []string{
			"Type=notify", "User=" + Service,
			// Only slurm's group can enter the folder of the socket.
			"Group=" + Client, "RuntimeDirectory=" + Service, "RuntimeDirectoryMode=0750",
			// This converts the server's own tables after a new release of MariaDB, and otherwise does nothing.
			"ExecStartPost=-+/usr/bin/mariadb-upgrade --no-defaults --silent --upgrade-system-tables --socket=" + Socket,
			"TimeoutStartSec=infinity", "TimeoutStopSec=900", "LimitNOFILE=32768", "ProtectSystem=full", "ProtectHome=true",
		},
		Restart: []host.File{{Path: settingsPath, Data: fmt.Appendf(nil, settings, DataDir, Socket, pool, pool/4)}},
	}
}
