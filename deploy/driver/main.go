// Command driver fetches Playwright's driver into the user's cache and starts Chromium once.
// It runs while the image is built, so that a container downloads nothing and a broken browser fails the build.
package main

import (
	"context"
	"log"

	"github.com/readback/readback/internal/chromium"
)

func main() {
	browser, err := chromium.Launch(context.Background(), chromium.Options{})
	if err == nil {
		err = browser.Stop()
	}
	if err != nil {
		log.Fatal(err)
	}
}
