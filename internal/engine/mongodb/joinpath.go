package mongodb

import (
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

// Join writes an aggregate command. The joined documents are in t2, t3 and so on.
func (language) Join(start catalog.Summary, steps []engine.JoinStep) string {
	stages, previous := bson.A{}, ""
	for hop, step := range steps {
		alias := fmt.Sprint("t", hop+2)
		lookup := doc("from", step.Table.Name, "localField", previous+step.Previous[0], "foreignField", step.Columns[0],
			"as", alias)
		stages, previous = append(stages, doc("$lookup", lookup), doc("$unwind", "$"+alias)), alias+"."
	}
	return relaxed(doc(aggregate, start.Name, "pipeline", stages))
}
