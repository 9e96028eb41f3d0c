package model

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/muster-hpc/muster/lib/juju"
)

const (
	// maxBagSize is far above any real node or partition-config.
	maxBagSize = 1 << 20
	// maxShortValue is far above any name.
	maxShortValue = 1 << 10
)

// Decode reads a databag that has a version. Even beside an error, it fills the fields that it can.
func Decode[T any](bag juju.Bag, supported int, into *T) error {
	if size := bag.Size(); size > maxBagSize {
		// The unit's short values, such as its node's name, are needed even then.
		_ = shortValues(bag).Decode(into)
		return tooLarge(size)
	}
	err := bag.Decode(into)
	version, _ := strconv.Atoi(bag["version"])
	switch {
	case version > supported:
		return MalformedError(fmt.Sprintf("has version %d, from a newer release; refresh this charm", version))
	case err != nil:
		return MalformedError("is malformed: " + err.Error())
	}
	return nil
}

func tooLarge(size int) error {
	return MalformedError(fmt.Sprintf("has %d KiB, over the limit of %d", size>>10, maxBagSize>>10))
}

// shortValues returns the part of a databag that is cheap to decode, whatever the size of the rest.
func shortValues(bag juju.Bag) juju.Bag {
	short := maps.Clone(bag)
	maps.DeleteFunc(short, func(_, value string) bool { return len(value) > maxShortValue })
	return short
}
