package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// minCommandsToLoad is where "sacctmgr load", which first reads the whole database, costs less than the commands that it replaces.
	minCommandsToLoad = 20
	// maxLoaded records go into one transaction, so that a load that is killed loses little.
	maxLoaded   = 20_000
	loadTimeout = 10 * time.Minute
	// maxLoadLine is below the 4,096 bytes at which sacctmgr cuts a line in two.
	maxLoadLine = 3000
)

// loadInBulk adds many accounts and associations with one "sacctmgr load". It is only a short cut: whatever it
// leaves undone, even by failing, the next phases do with commands, which tell which change is at fault.
func loadInBulk(ctx context.Context, w *databaseWriter) error {
	for !w.loadFailed {
		file, records := w.loadFile()
		if records == 0 {
			return nil
		}
		if !w.reread {
			// A load would move or change a record that someone has added since the caller's reading.
			if err := w.read(ctx); err != nil {
				return err
			}
			continue
		}
		loader := *w.client
		loader.input = []byte(file)
		before := w.remaining()
		w.stale = true
		if _, err := loader.askDatabase(ctx, loadTimeout, "-i", "load", "file=/dev/stdin"); err != nil {
			return err
		}
		if err := w.read(ctx); err != nil {
			return err
		}
		w.loadFailed = before-w.remaining() < records
	}
	return nil
}

// loadFile returns the text to load and the number of records in it, which is 0 if commands are cheaper.
// The file names only records that are missing, and no key of the cluster, so it changes nothing else.
func (w *databaseWriter) loadFile() (file string, records int) {
	fits := func(change slurmdb.Change) bool { return len(loadedKeys(w.db, change)) <= maxLoadLine }
	accounts, future := w.newAccounts(fits)
	firsts, others := w.newAssociations(future)
	changes := slices.DeleteFunc(slices.Concat(accounts, firsts, others), func(change slurmdb.Change) bool { return !fits(change) })
	if len(batches(changes, func(change slurmdb.Change) script { return addScript(w.db, change) })) < minCommandsToLoad {
		return "", 0
	}
	changes = changes[:min(len(changes), maxLoaded)]
	isDefault := map[slurmdb.ID]bool{}
	for _, change := range firsts {
		// For a user who exists, a default in the file would change that of every cluster.
		isDefault[change.ID] = !w.db.Has(slurmdb.UserID(change.ID.User))
	}

	var text strings.Builder
	fmt.Fprintf(&text, "Cluster - '%s'\n", w.db.Cluster)
	parent := ""
	for _, change := range changes {
		noun := "Account"
		under := change.Parent
		if change.ID.Entity == slurmdb.Association {
			noun = "User"
			under = change.ID.Account
		}
		if under != parent {
			parent = under
			fmt.Fprintf(&text, "Parent - '%s'\n", parent)
		}
		fmt.Fprintf(&text, "%s - '%s'", noun, nameOf(change))
		if change.ID.Partition != "" {
			fmt.Fprintf(&text, ":Partition='%s'", change.ID.Partition)
		}
		if isDefault[change.ID] {
			fmt.Fprintf(&text, ":DefaultAccount='%s'", parent)
		}
		text.WriteString(loadedKeys(w.db, change) + "\n")
	}
	return text.String(), len(changes)
}

// loadedKeys returns the keys of a new record as ":Key='value'". It leaves to a later command those that a file
// cannot hold: an account's flags, and text with a #, which starts a comment.
func loadedKeys(db slurmdb.Database, change slurmdb.Change) string {
	values := initialValues(change)
	delete(values, slurmdb.Flags)
	if len(db.OtherClusters) > 0 && change.Values[slurmdb.Organization] == "" {
		// Another cluster may have the account, with an organization.
		delete(values, slurmdb.Organization)
	}
	var text strings.Builder
	for _, pair := range values.Pairs() {
		if !strings.Contains(pair.Value, "#") {
			fmt.Fprintf(&text, ":%s='%s'", wireName(pair.Key), pair.Value)
		}
	}
	return text.String()
}
