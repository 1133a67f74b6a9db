package budget_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/poolwatch/poolwatch/budget"
)

func ExampleBudget_Validate() {
	b := budget.Budget{
		PoolSize: 25, Workers: 50, BatchSize: 5, Concurrency: 4,
		QueryTimeout: time.Second, RequestBudget: 3 * time.Second, Retries: 3,
		Instances: 4, ServerLimit: 100, ReservedSlots: 3,
	}
	fmt.Println(b.Validate())
	// Output:
	// budget: time_budget: 1s × (3+1) = 4s exceeds 3s: lower Retries to 2, or lower QueryTimeout to 750ms, or raise RequestBudget to 4s
	// budget: fleet: 4 instances × 25 = 100 exceeds 97 usable (100 − 3 reserved): lower PoolSize to 24, or lower Instances to 3, or raise ServerLimit to 103
}

func ExampleRead() {
	b, err := budget.Read(strings.NewReader("pool_size: 25\nquery_timeout: 1s\n"))
	if err == nil {
		b, err = b.WithEnv([]string{"POOLWATCH_BUDGET_POOL_SIZE=20"}) // or os.Environ()
	}
	fmt.Println(b.PoolSize, b.QueryTimeout, err)
	// Output: 20 1s <nil>
}
