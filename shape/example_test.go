package shape_test

import (
	"fmt"

	"github.com/poolwatch/poolwatch/shape"
)

func ExampleOf() {
	fmt.Println(shape.Of("select * from Orders where email='a@example.com' and id in (1,2,3); -- admin"))
	// Output: SELECT * FROM orders WHERE email = ? AND id IN (?)
}

func ExampleLookup() {
	s := shape.Lookup(shape.MySQL, "SELECT o.id FROM orders o JOIN users u ON u.id = o.buyer LIMIT 20000, 50")
	fmt.Println(s.Summary, s.Reads, s.Offset)
	// Output: SELECT orders [orders users] 20000
}
