package mariadb

import (
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
)

func TestTheBufferPoolIsWhatSlurmsManualAsks(t *testing.T) {
	for memory := 1024; memory <= 4<<20; memory += memory / 7 {
		pool := bufferPool(memory)
		assert.GreaterOrEqual(t, pool, memory/20, memory)
		assert.LessOrEqual(t, pool, memory/2, memory)
		assert.True(t, pool >= 4096 || memory < 8192, memory)
	}
	assert.Contains(t, string(spec(16000).Restart[0].Data), "innodb_buffer_pool_size=4096M\ninnodb_log_file_size=1024M\n")
}

func TestOnlyAccountingDatabasesAreListed(t *testing.T) {
	disk := afero.NewMemMapFs()
	for _, name := range []string{"mysql", "sys", "performance_schema", "lost+found", "#sql-1", "slurm_acct_db"} {
		require.NoError(t, disk.MkdirAll(DataDir+"/"+name, 0o700))
	}
	require.NoError(t, afero.WriteFile(disk, DataDir+"/ibdata1", nil, 0o600))
	names, err := Server{Host: host.Host{FS: disk}}.Databases()
	require.NoError(t, err)
	assert.Equal(t, []string{"slurm_acct_db"}, names)

	_, err = Server{Host: host.Host{FS: machinetest.Unreadable{Fs: disk, Path: DataDir, Err: syscall.EIO}}}.Databases()
	assert.ErrorIs(t, err, syscall.EIO)
}

func TestTheComplaintIsTheCauseOfTheLastFailure(t *testing.T) {
	const start = "0 [Note] Starting MariaDB 11.8.9\n"
	journal := start + "0 [ERROR] earlier\n" + start + "0 [ERROR] InnoDB: No space left on device\n0 [ERROR] Aborting\n"
	assert.Equal(t, "InnoDB: No space left on device", firstError(journal))
	assert.Empty(t, firstError(journal+start))
}
