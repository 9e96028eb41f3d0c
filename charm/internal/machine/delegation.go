package machine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

// WithoutDelegations returns a host whose opens under a directory ask its NFS server for no delegation.
//
// An NFSv4 server delegates a file to a client that opens it, and must take the file back before another client
// may replace it. A dead client gives nothing back, so the other would wait out its lease of 90 seconds.
// Linux asks for no delegation when a file is opened with O_DIRECT, on NFS 4.1 and later.
func WithoutDelegations(h host.Host, directory string) host.Host {
	if directory == "" {
		return h
	}
	if _, kind := MountOf(h, directory); kind == "nfs4" {
		h.FS = directFS{Fs: h.FS, directory: directory}
	}
	return h
}

type directFS struct {
	afero.Fs
	directory string
}

func (d directFS) Open(name string) (afero.File, error) { return d.OpenFile(name, os.O_RDONLY, 0) }

func (d directFS) Create(name string) (afero.File, error) {
	return d.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

func (d directFS) OpenFile(name string, flag int, mode fs.FileMode) (afero.File, error) {
	if !strings.HasPrefix(name, d.directory+"/") {
		return d.Fs.OpenFile(name, flag, mode)
	}
	// NFS refuses O_APPEND beside O_DIRECT. The protocol has no append, so a seek does the same.
	file, err := d.Fs.OpenFile(name, flag&^os.O_APPEND|OpenDirect, mode)
	if errors.Is(err, syscall.EINVAL) {
		// A directory cannot be opened with O_DIRECT.
		return d.Fs.OpenFile(name, flag, mode)
	}
	if err != nil || flag&os.O_APPEND == 0 {
		return file, err
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// LstatIfPossible keeps [afero.Walk] from following links.
func (d directFS) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	if lstater, ok := d.Fs.(afero.Lstater); ok {
		return lstater.LstatIfPossible(name)
	}
	info, err := d.Stat(name)
	return info, false, err
}
