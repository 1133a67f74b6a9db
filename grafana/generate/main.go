// Command generate writes the dashboards. Run it as "go generate" in grafana/.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/poolwatch/poolwatch/grafana/internal/boards"
)

func main() {
	files, err := boards.Files()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join("dashboards", name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
