package backup

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// maxManifest limits the bytes of a manifest. One that lists a million jobs is far smaller.
const maxManifest = 128 << 20

// File is one file in an archive. Its name is relative, and stays within its folder.
type File struct {
	Name    string
	Mode    fs.FileMode
	Content io.Reader
}

// Check reads a whole archive, and returns its manifest if every checksum is right.
func Check(h host.Host, path string) (Manifest, error) {
	return Unpack(h, path, func(File) error { return nil })
}

// ReadManifest returns an archive's manifest, and checks nothing else.
func ReadManifest(h host.Host, path string) (Manifest, error) {
	r, err := open(h, path)
	if err != nil {
		return Manifest{}, err
	}
	return r.manifest, r.file.Close()
}

// Unpack gives each file of an archive to take. The checksums come last, so [Check] the archive first.
func Unpack(h host.Host, path string, take func(File) error) (Manifest, error) {
	r, err := open(h, path)
	if err != nil {
		return Manifest{}, err
	}
	defer r.file.Close()
	for {
		header, err := r.archive.Next()
		if err != nil {
			return Manifest{}, damaged(path, err)
		}
		if header.Name == sumsName {
			return r.manifest, damaged(path, r.compareSums())
		}
		name, inside := strings.CutPrefix(header.Name, dataPrefix)
		if !inside || !filepath.IsLocal(name) || header.Typeflag != tar.TypeReg {
			return Manifest{}, damaged(path, fmt.Errorf("it has the entry %.80q", header.Name))
		}
		sum := sha256.New()
		content := io.TeeReader(r.archive, sum)
		if err := take(File{Name: name, Mode: header.FileInfo().Mode().Perm(), Content: content}); err != nil {
			return Manifest{}, err
		}
		if _, err := io.Copy(io.Discard, content); err != nil {
			return Manifest{}, damaged(path, err)
		}
		r.sums.WriteString(sumLine(sum.Sum(nil), header.Name))
	}
}

// damaged words the cause as a fault of the archive. It returns nil for nil.
func damaged(path string, cause error) error {
	if cause == nil {
		return nil
	}
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		cause = errors.New("it is cut short")
	}
	return fmt.Errorf("%s is damaged, or is not a backup: %w", path, cause)
}

// reader is an archive whose manifest has been read.
type reader struct {
	file     afero.File
	unzipped io.Reader
	archive  *tar.Reader
	manifest Manifest
	sums     strings.Builder
}

func open(h host.Host, path string) (*reader, error) {
	if info, err := h.FS.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no file %.200q on this unit; list-backups shows its backups", path)
	}
	file, err := h.FS.Open(path)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file}
	err = r.readManifest()
	if err == nil {
		return r, nil
	}
	_ = file.Close()
	if errors.Is(err, stored.ErrNewer) {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return nil, damaged(path, err)
}

func (r *reader) readManifest() (err error) {
	r.unzipped, err = gzip.NewReader(r.file)
	if err != nil {
		return err
	}
	r.archive = tar.NewReader(r.unzipped)
	header, err := r.archive.Next()
	if err != nil {
		return err
	}
	if header.Name != manifestName || header.Size > maxManifest {
		return errors.New("it does not begin with " + manifestName)
	}
	text, err := io.ReadAll(r.archive)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(text)
	r.sums.WriteString(sumLine(sum[:], manifestName))
	r.manifest, err = decodeManifest(text)
	return err
}

func (r *reader) compareSums() error {
	stated, err := io.ReadAll(io.LimitReader(r.archive, int64(r.sums.Len())+1))
	if err != nil {
		return err
	}
	if string(stated) != r.sums.String() {
		return errors.New("a checksum is wrong")
	}
	// gzip verifies its own checksum only when the stream is read to its end.
	_, err = io.Copy(io.Discard, r.unzipped)
	return err
}
