package importer

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// maxDump allows for some 300,000 associations.
	maxDump = 32 << 20
	// notesPerKey keeps a key that every user has from burying the other notes.
	notesPerKey = 10

	enforceKey = "AccountingStorageEnforce"
	tresKey    = "AccountingStorageTRES"

	// Without preserveCase, slurmdbd stores Alice as alice, and Alice is refused.
	preserveCase = "Parameters=PreserveCaseUser"

	needsAccounting = "needs accounting, which the site's file does not turn on"
	needsAccounts   = "needs the site's accounts; run `sacctmgr dump CLUSTER file=FILE` there, and import that file too"
)

// IsDump reports whether a file is the output of sacctmgr dump. A file that cannot be read is not.
func IsDump(fs afero.Fs, file string) bool {
	text, err := readDumpFile(fs, file)
	return err == nil && accounttree.IsDump(text)
}

// ImportAccounts turns the output of sacctmgr dump into the option accounts.
func ImportAccounts(fs afero.Fs, dump string) (option string, notes []string, err error) {
	s := &site{fs: fs}
	adopted, err := s.readAccounts(dump, nil)
	if err == nil && adopted.Text == "" {
		s.check("%s has only what Slurm makes by itself, so the option is empty", filepath.Base(dump))
	}
	if len(adopted.Tree.Spellings) > 0 {
		s.check("some users' names have capitals, so put %s in slurmdbd-conf-parameters before you set the option", preserveCase)
	}
	return adopted.Text, s.notes, err
}

func readDumpFile(fs afero.Fs, file string) (string, error) {
	if _, err := checkFile(fs, file, maxDump); err != nil {
		return "", err
	}
	data, err := afero.ReadFile(fs, file)
	return string(data), err
}

// readAccounts reads a dump for a cluster that has these lines in slurm.conf.
func (s *site) readAccounts(file string, records []slurmconf.Params) (accounttree.Adopted, error) {
	text, err := readDumpFile(s.fs, file)
	if err != nil {
		return accounttree.Adopted{}, fmt.Errorf("cannot read %s: %w", file, err)
	}
	dump, err := accounttree.ReadDump(text)
	if err != nil {
		return accounttree.Adopted{}, fmt.Errorf("cannot import %s: %w", file, err)
	}
	name := filepath.Base(file)
	db := dump.Database
	if s.clusterName != "" && db.Cluster != s.clusterName {
		s.check("%s is the dump of the cluster %s, and %s is for %s", name, scalar.Quote(db.Cluster), s.main, scalar.Quote(s.clusterName))
	}
	s.noteLeftOutKeys(name, dump.LeftOut)
	s.defineMissingQOS(name, db, records)
	s.noteBudgets(db)
	s.limitedTRES = limitedTRES(db)
	adopted, err := accounttree.Adopt(db, accounttree.InForce{})
	if err != nil {
		return accounttree.Adopted{}, fmt.Errorf("cannot import %s: %w", file, err)
	}
	for _, sentence := range adopted.LeftOut {
		s.leaveOut(fmt.Errorf("%s: %s", name, sentence))
	}
	return adopted, nil
}

func (s *site) noteLeftOutKeys(file string, faults []accounttree.Fault) {
	counts := map[string]int{}
	for _, fault := range faults {
		counts[fault.Key]++
		if counts[fault.Key] <= notesPerKey {
			s.leaveOut(fmt.Errorf("%s %w", file, fault))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		if more := counts[key] - notesPerKey; more > 0 {
			s.leaveOut(fmt.Errorf("%s: %s on %s", file, key, words.Count(more, "more line")))
		}
	}
}

// defineMissingQOS adds each QOS that is used and not defined, since slurmctld refuses a partition whose QOS does not exist.
func (s *site) defineMissingQOS(file string, db slurmdb.Database, records []slurmconf.Params) {
	lists := []string{slurmdb.NormalQOS}
	for _, record := range db.Records {
		lists = append(lists, record.Values.QOSNames()...)
	}
	for _, record := range records {
		if record[0].Is("PartitionName") {
			lists = append(lists, record.Get("QOS"), record.Get("AllowQos"), record.Get("DenyQos"))
		}
	}
	hasAny := len(db.IDs(slurmdb.QOS)) > 0
	var missing []string
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		name, err := slurmdb.ParseName(slurmdb.QOS, item)
		// Every database has the normal QOS, so a dump that defines others has left it as it comes.
		if err != nil || db.Has(slurmdb.QOSID(name)) || hasAny && name == slurmdb.NormalQOS {
			continue
		}
		db.Records[slurmdb.QOSID(name)] = slurmdb.Record{}
		missing = append(missing, name)
	}
	slices.Sort(missing)
	if len(missing) > 0 {
		s.check("%s does not define the QOS %s, so each has NO limits; run `sacctmgr -P show qos >>%s` at the site, and import again",
			file, words.List(missing, 100), file)
	}
}

// noteBudgets says that limits on time start from nothing, since a dump has no usage.
func (s *site) noteBudgets(db slurmdb.Database) {
	var limited []string
	for id, record := range db.Records {
		isBudget := func(key slurmdb.Key) bool {
			base, _ := key.Split()
			return base == slurmdb.GrpTRESMins || base == "GrpWall"
		}
		if slices.ContainsFunc(record.Values.Keys(), isBudget) {
			limited = append(limited, id.String())
		}
	}
	slices.Sort(limited)
	if len(limited) > 0 {
		s.check("usage is not imported, so GrpTRESMins and GrpWall count from zero again for %s", words.List(limited, 3))
	}
}

// limitedTRES lists the resources that have a limit, and that Slurm tracks only if it is told to.
func limitedTRES(db slurmdb.Database) []string {
	found := map[string]bool{}
	for _, record := range db.Records {
		for key := range record.Values {
			if _, tres := key.Split(); strings.Contains(tres, "/") && tres != "fs/disk" {
				found[tres] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// planAccounting runs before the keys are taken, since what becomes of many depends on it.
func (s *site) planAccounting(dump string, records []slurmconf.Params) error {
	var globals slurmconf.Params
	for _, record := range records {
		if !record[0].Is("PartitionName", "NodeName") {
			globals = append(globals, record...)
		}
	}
	last := func(key string) (value string) {
		for _, param := range globals {
			if param.Is(key) {
				value = strings.ToLower(param.Value)
			}
		}
		return value
	}
	s.preemptsByQOS = strings.TrimPrefix(last("PreemptType"), "preempt/") == "qos"
	s.hasAccounting = dump != "" || strings.HasSuffix(last("AccountingStorageType"), "slurmdbd")
	if s.hasAccounting {
		s.check("slurmdbd starts with an empty database on its own machine; to keep the site's records of jobs, see the option database")
	}
	if dump == "" {
		return nil
	}
	adopted, err := s.readAccounts(dump, records)
	if adopted.Text != "" {
		s.controller["accounts"] = adopted.Text
	}
	s.hasAccounts = true
	s.accounts = adopted.Tree
	s.enforce = last(enforceKey)
	return err
}

// whyNotYet says what a key of the cluster or of a partition needs that the bundle lacks, or returns "".
func (s *site) whyNotYet(param slurmconf.Param) string {
	switch {
	case s.hasAccounts:
	case param.Is(enforceKey, "QOS"), param.Is("PreemptType", "PreemptMode") && s.preemptsByQOS:
		return needsAccounts
	case !s.hasAccounting && (param.Is(tresKey, "AccountingStoreFlags") || namesTRES(param)):
		return needsAccounting
	}
	return ""
}

// finishAccounting adds the keys that the site's accounts need, to act as they did.
func (s *site) finishAccounting() {
	if s.controller["accounts"] == nil {
		return
	}
	for _, param := range accounttree.KeepBehaviour(s.globals) {
		s.globals = append(s.globals, param)
		s.check("%s leaves %s unset, so the bundle has %[2]s=%s; remove that for Muster's default", s.main, param.Key, param.Value)
	}
	if warning := accounttree.SafeWarning(s.accounts, s.globals); warning != "" {
		s.check("%s", warning)
	}
	if len(s.limitedTRES) > 0 {
		s.globals = s.globals.With(tresKey, scalar.MergeLists(strings.Join(s.limitedTRES, ","), strings.ToLower(s.globals.Get(tresKey))))
	}
}
