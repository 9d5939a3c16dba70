import { BarController, BarElement, CategoryScale, Chart, LinearScale, Tooltip } from "chart.js";
import type { ReactNode } from "react";
import { useEffect, useRef } from "react";
import { addThousandsSeparators } from "../format.ts";

Chart.register(BarController, BarElement, CategoryScale, LinearScale, Tooltip);

export interface BarChartProps {
  title: string;
  labels: string[];
  /** `values` are decimal strings. `key` selects the CSS color variable `--chart-<key>`. */
  series: { key: string; name: string; values: string[] }[];
}

const compactFormat = new Intl.NumberFormat("en", { notation: "compact" });

function createChart(canvas: HTMLCanvasElement, { labels, series }: BarChartProps): Chart {
  const style = getComputedStyle(canvas);
  const getCssVariable = (name: string): string => style.getPropertyValue(`--${name}`);
  Chart.defaults.font = { ...Chart.defaults.font, family: style.fontFamily, size: 11 };
  Chart.defaults.color = getCssVariable("muted");
  return new Chart(canvas, {
    type: "bar",
    data: {
      labels,
      datasets: series.map(({ key, name, values }) => ({
        label: name,
        data: values.map(Number),
        backgroundColor: getCssVariable(`chart-${key}`),
        maxBarThickness: 32,
        categoryPercentage: 0.85,
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 28 } },
        y: {
          stacked: true,
          border: { display: false },
          grid: { color: getCssVariable("border-subtle"), drawTicks: false },
          ticks: {
            maxTicksLimit: 5,
            precision: 0,
            padding: 8,
            callback: (value) => compactFormat.format(Number(value)),
          },
        },
      },
      plugins: {
        tooltip: {
          backgroundColor: getCssVariable("color-dark"),
          padding: 10,
          boxPadding: 4,
          callbacks: {
            label: ({ dataset, datasetIndex, dataIndex }) =>
              `${dataset.label}: ${addThousandsSeparators(series[datasetIndex]?.values[dataIndex] ?? 0)}`,
          },
        },
      },
    },
  });
}

/** A stacked bar chart, with the same data in a table for screen readers. */
export default function BarChart({ title, labels, series }: BarChartProps): ReactNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    const chart = createChart(canvas.current as HTMLCanvasElement, { title, labels, series });
    // A canvas is not repainted automatically when a web font finishes loading.
    void document.fonts.ready.then(() => chart.canvas && chart.update());
    return () => chart.destroy();
  }, [title, labels, series]);
  return (
    <>
      <div className="chart">
        <canvas ref={canvas} role="img" aria-label={title} />
      </div>
      <ul className="legend">
        {series.map(({ key, name }) => (
          <li key={key}>
            <span style={{ background: `var(--chart-${key})` }} /> {name}
          </li>
        ))}
      </ul>
      <div className="visually-hidden">
        <table>
          <caption>{title}</caption>
          <tbody>
            {labels.map((label, index) => (
              <tr key={index}>
                <th scope="row">{label}</th>
                <td>{series.map(({ name, values }) => `${name} ${values[index]}`).join(", ")}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </>
  );
}
