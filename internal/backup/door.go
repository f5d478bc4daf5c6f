package backup

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/wire"
)

const (
	// outcomeTrailer follows a backup, and says why it broke off.
	outcomeTrailer = "Readback-Failure"
	doorTimeout    = 10 * time.Second
)

// Door is how a running server's backup is asked for. It is no part of the API, and no token opens it: a backup has
// the signing key, so it goes only to someone who could read that key anyway, and only over loopback.
type Door struct {
	Address string `json:"address"`
	Secret  string `json:"secret"`
}

// Serve opens a door and writes it into the source's folder, until stop is called.
func Serve(ctx context.Context, source Source, log *slog.Logger) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	door := Door{Address: listener.Addr().String(), Secret: rand.Text()}
	file, err := wire.Marshal(door)
	if err == nil {
		err = source.Dir.Write(datadir.BackupDoor, file)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	var busy sync.Mutex
	server := &http.Server{ReadHeaderTimeout: doorTimeout, IdleTimeout: doorTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(door.Secret)) != 1 {
			http.Error(w, "a backup takes access to the data folder", http.StatusForbidden)
			return
		}
		busy.Lock()
		defer busy.Unlock()
		w.Header().Set("Trailer", outcomeTrailer)
		if err := source.Write(r.Context(), w); err != nil {
			log.Warn("a backup failed", "cause", err)
			w.Header().Set(outcomeTrailer, url.QueryEscape(fmt.Sprintf("%.600s", err)))
			return
		}
		log.Info("a backup was taken")
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends with Close
	return func() {
		_ = os.Remove(source.Dir.Path(datadir.BackupDoor)) // the next holder of the lock removes a leftover
		_ = server.Close()
		serving.Wait()
		busy.Lock() // the stores must outlast a copy that is being cut off
		defer busy.Unlock()
	}, nil
}

// Fetch copies a backup from the server that is running on a folder.
func Fetch(ctx context.Context, dir datadir.Dir, out io.Writer) error {
	var door Door
	file, err := os.ReadFile(dir.Path(datadir.BackupDoor))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in use by a server that is starting or stopping, or by another backup or a restore; try again when that is over", dir)
	}
	if err == nil {
		err = wire.Unmarshal(file, &door)
	}
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+door.Address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", door.Secret)
	// This transport knows no proxy and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("asking the server on %s: %w; run the backup on its machine, and in its container if it has one", dir, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server on %s answers %s", dir, response.Status)
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("the backup broke off: %w", err)
	}
	if failure, _ := url.QueryUnescape(response.Trailer.Get(outcomeTrailer)); failure != "" {
		return errors.New(failure)
	}
	return nil
}
