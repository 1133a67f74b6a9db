// Entgen runs ent's generator on ./ent/schema, for the tests of the ent recipe.
package main

import (
	"log"

	"entgo.io/ent/entc"
	"entgo.io/ent/entc/gen"
)

func main() {
	if err := entc.Generate("./ent/schema", &gen.Config{}); err != nil {
		log.Fatal(err)
	}
}
