package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/host"
)

const (
	manifestName = "manifest.json"
	sumsName     = "SHA256SUMS"
	dataPrefix   = "data/"
)

// Create archives the named files of dir. The archive lies in [Dir], where only root can read it.
func Create(h host.Host, manifest Manifest, dir string, names []string) (Archive, error) {
	manifest.Version = Version
	manifest.Created = cmp.Or(manifest.Created, h.Clock.Now()).UTC().Truncate(time.Millisecond)
	archive := Archive{Manifest: manifest, Path: Dir + "/" + manifest.Daemon + manifest.Created.Format("-20060102T150405.000Z") + suffix}
	for machine.Exists(h, archive.Path) {
		archive.Path = strings.TrimSuffix(archive.Path, suffix) + "+" + suffix
	}
	sum := sha256.New()
	err := place(h, archive.Path, func(file io.Writer) error { return write(h, io.MultiWriter(file, sum), manifest, dir, names) })
	if err != nil {
		return Archive{}, fmt.Errorf("cannot write the backup: %w", err)
	}
	info, err := h.FS.Stat(archive.Path)
	if err != nil {
		return Archive{}, err
	}
	archive.Size = info.Size()
	archive.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return archive, nil
}

// place makes a file in [Dir], which appears only once it is whole.
func place(h host.Host, path string, fill func(io.Writer) error) error {
	const partial = Dir + "/.partial"
	if err := h.FS.MkdirAll(Dir, 0o700); err != nil {
		return err
	}
	file, err := h.FS.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	fillErr := fill(file)
	closeErr := syncAndClose(file)
	if err := cmp.Or(fillErr, closeErr); err != nil {
		_ = h.FS.Remove(partial)
		return err
	}
	if err := h.FS.Rename(partial, path); err != nil {
		return err
	}
	return syncDir(h)
}

func syncDir(h host.Host) error {
	folder, err := h.FS.Open(Dir)
	if err != nil {
		return err
	}
	return syncAndClose(folder)
}

func syncAndClose(file afero.File) error {
	syncErr := file.Sync()
	closeErr := file.Close()
	return cmp.Or(syncErr, closeErr)
}

// writer adds entries to an archive, and keeps their checksums.
type writer struct {
	archive *tar.Writer
	created time.Time
	sums    bytes.Buffer
}

func write(h host.Host, to io.Writer, manifest Manifest, dir string, names []string) error {
	// The daemon may be stopped meanwhile, so speed matters more than size.
	zipped, _ := gzip.NewWriterLevel(to, gzip.BestSpeed)
	w := writer{archive: tar.NewWriter(zipped), created: manifest.Created}
	text, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	if err := w.addText(manifestName, text); err != nil {
		return err
	}
	for _, name := range names {
		if err := w.addFile(h, dir, name); err != nil {
			return err
		}
	}
	if err := w.addText(sumsName, bytes.Clone(w.sums.Bytes())); err != nil {
		return err
	}
	if err := w.archive.Close(); err != nil {
		return err
	}
	return zipped.Close()
}

func (w *writer) addText(name string, text []byte) error {
	return w.add(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(text))}, bytes.NewReader(text))
}

func (w *writer) addFile(h host.Host, dir, name string) error {
	file, err := h.FS.Open(dir + "/" + name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return w.add(&tar.Header{Name: dataPrefix + name, Mode: int64(info.Mode().Perm()), Size: info.Size()}, file)
}

func (w *writer) add(header *tar.Header, content io.Reader) error {
	header.ModTime = w.created
	if err := w.archive.WriteHeader(header); err != nil {
		return err
	}
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(w.archive, sum), content)
	w.sums.WriteString(sumLine(sum.Sum(nil), header.Name))
	return err
}

// sumLine is a line as sha256sum writes it.
func sumLine(sum []byte, name string) string { return fmt.Sprintf("%x  %s\n", sum, name) }
