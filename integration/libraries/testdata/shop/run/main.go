// Run runs one side of a recipe and prints its report: run NAME bare|watched DSN.
package main

import (
	"encoding/json"
	"os"

	app "shop"
	shop "shop/store"
)

func main() {
	for _, r := range append(shop.Recipes(), app.Ent) {
		if r.Name != os.Args[1] {
			continue
		}
		work := r.Watched
		if os.Args[2] == "bare" {
			work = r.Bare
		}
		shop.Check(json.NewEncoder(os.Stdout).Encode(shop.Run(work, os.Args[3])))
	}
}
