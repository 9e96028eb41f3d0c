package state

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// The record of a removal is kept twice. A full disk cannot refuse the first copy, and a reboot does not lose the second.
var (
	retirementInMemory = stored.File[pass.RetirementRecord]{Path: stored.BootDir + "/retirement.json", Version: 1}
	retirementOnDisk   = stored.File[pass.RetirementRecord]{Path: stored.Dir + "/retirement.json", Version: 1}
)

// ReadRetirement returns the record of a unit's removal, or the zero value.
func ReadRetirement(h host.Host, instance string) pass.RetirementRecord {
	for _, file := range []stored.File[pass.RetirementRecord]{retirementInMemory, retirementOnDisk} {
		if record, _ := file.Load(h); record.Instance == instance {
			return record
		}
	}
	return pass.RetirementRecord{}
}

// WriteRetirement replaces the record. If the disk does not take it, a reboot begins the wait anew.
func WriteRetirement(h host.Host, record pass.RetirementRecord) error {
	_ = retirementOnDisk.Save(h, record)
	return retirementInMemory.Save(h, record)
}

// ForgetNamesake deletes the records of a unit that had this one's name, and has left the machine with another model.
// They would pass for this unit's own, and keep its slurmctld from starting.
func ForgetNamesake(h host.Host, unit, instance string) error {
	record, _ := retirementOnDisk.Load(h)
	if record.Instance == instance || !strings.HasSuffix(record.Instance, " "+unit) {
		return nil
	}
	for _, path := range []string{PlaceFile.Path, LastBackupFile.Path, retirementOnDisk.Path} {
		if _, err := h.RemoveFile(path); err != nil {
			return err
		}
	}
	return nil
}

// LocalJobsDigest identifies the jobs that are saved on the machine's own disk. It is "" if they cannot be read.
func LocalJobsDigest(h host.Host) string {
	file, err := h.FS.Open(Open(h, pass.Store{}).Dir() + "/job_state")
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
