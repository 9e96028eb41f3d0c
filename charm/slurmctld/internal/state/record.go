package state

import "github.com/muster-hpc/muster/internal/stored"

// Record is a JSON file that a subject keeps in the state's folder, so that it follows a failover and is in each backup.
type Record[T any] struct {
	// Name starts with "muster-", which tells the file from Slurm's own.
	Name       string
	Version    int
	Migrations stored.Migrations
}

// File returns the record in one store.
func (r Record[T]) File(s Store) stored.File[T] {
	return stored.File[T]{Path: s.Dir() + "/" + r.Name, Version: r.Version, Migrations: r.Migrations, Fence: s.fence}
}

// Load returns the zero value if the file is missing or damaged.
func (r Record[T]) Load(s Store) (T, error) {
	return Read(s, func() (T, error) { return r.File(s).Load(s.host) })
}

// Save writes nothing if the file already holds the value.
func (r Record[T]) Save(s Store, value T) error {
	return s.write(func() error { return r.File(s).Save(s.host, value) })
}
