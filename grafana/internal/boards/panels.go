package boards

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// Grafana's names of units.
const (
	count     = "short"
	seconds   = "s"
	share     = "percentunit"
	perSecond = "cps"
)

// panel is what all kinds of panel have, and a builder for the rest.
type panel struct {
	title, about, unit string
	height             uint32
	kind               cog.Builder[dashboard.Panel]
}

// placed is a panel with its id and width.
type placed struct {
	panel
	id, width uint32
}

func (p placed) Build() (dashboard.Panel, error) {
	model, err := p.kind.Build()
	if err != nil {
		return model, err
	}
	model.Id, model.Title, model.Description, model.Datasource = &p.id, &p.title, &p.about, &datasource
	model.GridPos = &dashboard.GridPos{W: p.width, H: p.height}
	model.FieldConfig.Defaults.Unit = &p.unit
	model.FieldConfig.Overrides = []dashboard.DashboardFieldConfigSourceOverrides{}
	return model, nil
}

// query is one line of a graph, or one for each value of the labels in its legend.
type query struct {
	legend, expr string
	exemplars    bool
}

func line(legend, expr string) query { return query{legend: legend, expr: expr} }

func target(i int, expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Datasource(datasource).Expr(expr)
}

func graph(title, about, unit string, queries ...query) panel {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range queries {
		targets = append(targets, target(i, q.expr).Range().LegendFormat(q.legend).Exemplar(q.exemplars))
	}
	return panel{title, about, unit, 8, timeseries.NewPanelBuilder().Targets(targets).
		Min(0).FillOpacity(10).ShowPoints(common.VisibilityModeAuto).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))}
}

// figure shows the present value, in orange and then red from the given levels on.
func figure(title, about, unit, expr string, levels ...float64) panel {
	steps := []dashboard.Threshold{{Color: "green"}}
	for i := range levels {
		steps = append(steps, dashboard.Threshold{Value: &levels[i], Color: []string{"orange", "red"}[i]})
	}
	return panel{title, about, unit, 4, stat.NewPanelBuilder().WithTarget(target(0, expr).Instant()).
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).NoValue("n/a").
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps))}
}

// ranking lists the series of one query, largest first, with their value under column.
func ranking(title, about, unit, column, expr string) panel {
	return panel{title, about, unit, 9, table.NewPanelBuilder().
		WithTarget(target(0, expr).Instant().Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true},
			"renameByName":  map[string]string{"Value": column},
		}}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(column).Desc(true)}).
		ShowHeader(true).Inspect(true)}
}
