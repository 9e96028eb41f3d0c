package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
)

const (
	logName    = "muster-events.jsonl"
	oldLogName = "muster-events.old.jsonl"
	// maxLog is the size at which the log takes the place of the old log.
	maxLog = 4 << 20
)

// Read returns the record, which is empty if the file is missing or damaged.
func Read(store state.Store) (Record, error) { return recordFile.Load(store) }

// replace saves next, provided that the file still holds was.
func replace(store state.Store, was, next Record) error {
	return store.WriteLocked(func() error {
		file := recordFile.File(store)
		now, err := file.Load(store.Host())
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(now, was) {
			return errors.New("another unit has written it meanwhile")
		}
		if displaced := was.Latest; displaced.Number != next.Latest.Number && len(displaced.Events) > 0 {
			if err := appendToLog(store, displaced); err != nil {
				return err
			}
		}
		return file.Save(store.Host(), next)
	})
}

func appendToLog(store state.Store, batch Batch) error {
	disk := store.Host().FS
	log := store.Dir() + "/" + logName
	if info, err := disk.Stat(log); err == nil && info.Size() >= maxLog {
		if err := disk.Rename(log, store.Dir()+"/"+oldLogName); err != nil {
			return err
		}
	}
	line, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	file, err := disk.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The line break comes first, so that it ends a line which a full disk has cut short.
	_, writeErr := file.Write(append([]byte{'\n'}, line...))
	syncErr := file.Sync()
	closeErr := file.Close()
	return errors.Join(writeErr, syncErr, closeErr)
}

// ReadEvents returns those of the log and then those of latest. It skips lines that are damaged, newer or repeated.
func ReadEvents(store state.Store, latest Batch) ([]report.Event, error) {
	return state.Read(store, func() (events []report.Event, _ error) {
		var last Batch
		add := func(batch Batch) {
			if batch.Version == batchVersion && !reflect.DeepEqual(batch, last) {
				events = append(events, batch.Events...)
				last = batch
			}
		}
		for _, name := range []string{oldLogName, logName} {
			text, err := store.Host().ReadFile(store.Dir() + "/" + name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("cannot read the history: %w", err)
			}
			for line := range bytes.Lines(text) {
				var batch Batch
				if err := json.Unmarshal(line, &batch); err == nil {
					add(batch)
				}
			}
		}
		add(latest)
		return events, nil
	})
}
