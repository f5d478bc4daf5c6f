// Package chromium starts the machine's Chromium under Playwright. Start with [Launch].
package chromium

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"
	"github.com/mxschmitt/playwright-go"
)

// ErrMissing means that Chromium or Node.js is not installed. The error that wraps it says what to do.
var ErrMissing = errors.New("a browser read needs Chromium and Node.js")

const (
	nodeVariable = "PLAYWRIGHT_NODEJS_PATH"
	lockPoll     = 100 * time.Millisecond
)

var (
	programs = []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable",
		"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		`C:\Program Files\Google\Chrome\Application\chrome.exe`,
	}
	switches = []string{
		"--disable-background-networking", "--disable-component-update", "--disable-domain-reliability", "--disable-sync", "--no-pings",
		"--enable-features=WebMCP,WebMCPTesting,CDPScreenshotNewSurface",
	}
	// These cost time and serve no page: two hidden pages for each window's address bar, a spare process, and a new frame for each document.
	costlyFeatures = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,RenderDocument"
	// Chromium heeds only the last --disable-features, so ours must repeat Playwright's. A test compares the two.
	playwrightsFeatures = "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,DialMediaRouteProvider,GlobalMediaControls," +
		"HttpsUpgrades,LensOverlay,MediaRouter,PaintHolding,ThirdPartyStoragePartitioning,BlockOriginHeaderModificationOnRedirect," +
		"AvoidCorsURLLoaderRestartOnRedirect,Translate,AutoDeElevate,OptimizationHints,NetworkTimeServiceQuerying,AimEnabled," +
		"msForceBrowserSignIn,msEdgeUpdateLaunchServicesPreferredVersion"
)

// Options say how to start Chromium. The zero value finds it on PATH and shows no window.
type Options struct {
	// Path is the program, if it is not on PATH.
	Path string
	// Window shows the browser, for a person to use.
	Window bool
	// Stock leaves on the features that only cost time, as a plain Playwright script would.
	Stock bool
	// Switches are added to the command line.
	Switches []string
}

// Browser is a running Chromium, with a Playwright driver of its own.
type Browser struct {
	playwright.Browser
	driver *playwright.Playwright
}

// Find gives the Chromium that Launch would start, or an error that wraps [ErrMissing].
func Find(path string) (string, error) {
	if _, err := findNode(); err != nil {
		return "", err
	}
	if path != "" {
		found, err := exec.LookPath(path)
		if err != nil {
			return "", fmt.Errorf("%w: %w", ErrMissing, err)
		}
		return found, nil
	}
	for _, name := range programs {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%w: chromium is not on PATH; install it (on Debian, apt-get install chromium) or name it with --chromium", ErrMissing)
}

func findNode() (string, error) {
	if node := os.Getenv(nodeVariable); node != "" {
		return node, nil
	}
	node, err := exec.LookPath("node")
	if err != nil {
		return "", fmt.Errorf("%w: node is not on PATH; install Node.js (on Debian, apt-get install nodejs)", ErrMissing)
	}
	return node, nil
}

// Launch starts Chromium. The first call on a machine downloads Playwright's driver into the user's cache folder.
func Launch(ctx context.Context, options Options) (*Browser, error) {
	path, err := Find(options.Path)
	if err != nil {
		return nil, err
	}
	driver, err := startDriver(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting Playwright's driver: %w", err)
	}
	launch := playwright.BrowserTypeLaunchOptions{
		ExecutablePath: &path, Headless: new(!options.Window), Args: slices.Concat(switches, options.Switches),
		// Chromium refuses its sandbox to root.
		ChromiumSandbox: new(os.Geteuid() != 0),
	}
	if !options.Stock {
		launch.Args = append(launch.Args, "--disable-features="+playwrightsFeatures+","+costlyFeatures)
	}
	browser, err := driver.Chromium.Launch(launch)
	if err != nil && *launch.ChromiumSandbox {
		launch.ChromiumSandbox = new(false)
		if browser, err = driver.Chromium.Launch(launch); err == nil {
			slog.WarnContext(ctx, "Chromium runs without its sandbox, which does not start here; allow user namespaces to have it")
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", path, err), driver.Stop())
	}
	return &Browser{browser, driver}, nil
}

// Stop ends the browser and its driver.
func (b *Browser) Stop() error { return errors.Join(b.Close(), b.driver.Stop()) }

// starting keeps calls apart that write to playwright-go's package variables.
var starting sync.Mutex

func startDriver(ctx context.Context) (*playwright.Playwright, error) {
	starting.Lock()
	defer starting.Unlock()
	node, err := findNode()
	if err != nil {
		return nil, err
	}
	// The variable is playwright-go's only way to be given a Node.js, in place of downloading one.
	if err := os.Setenv(nodeVariable, node); err != nil {
		return nil, err
	}
	options := &playwright.RunOptions{SkipInstallBrowsers: true, Stdout: io.Discard, Stderr: io.Discard, Logger: slog.Default()}
	driver, err := playwright.NewDriver(options)
	if err != nil {
		return nil, err
	}
	options.DriverDirectory = filepath.Join(xdg.CacheHome, "readback", "playwright-"+driver.Version)
	if err := install(ctx, options); err != nil {
		return nil, err
	}
	return playwright.Run(options)
}

// install leaves the driver's folder whole or absent, however many processes ask for it.
func install(ctx context.Context, options *playwright.RunOptions) error {
	folder := options.DriverDirectory
	if err := os.MkdirAll(filepath.Dir(folder), 0o750); err != nil {
		return err
	}
	lock := flock.New(folder + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	partial := *options
	partial.DriverDirectory += ".partial"
	if err := os.RemoveAll(partial.DriverDirectory); err != nil {
		return err
	}
	if err := playwright.Install(&partial); err != nil {
		return fmt.Errorf("%w; to use another npm registry, set PLAYWRIGHT_GO_NPM_REGISTRY", err)
	}
	return os.Rename(partial.DriverDirectory, folder)
}
