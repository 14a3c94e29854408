import { useMemo } from "react";
import { useHost } from "../../common/Frame.tsx";
import type { Changes } from "../../tools.d.ts";
import { createFormats } from "../formats.ts";
import { useQuarterNames, useWords } from "../words/index.ts";

/** Each quarter's total now and afterwards. `undoing` swaps the two. */
export function Totals({ changes, undoing }: { changes: Changes; undoing?: boolean }) {
  const { currency, currency_before, quarters } = changes;
  const earlier = currency_before ?? currency;
  const words = useWords();
  const { locale } = useHost();
  const { full } = useQuarterNames();
  const { exact, exactSigned } = useMemo(() => {
    const totals = quarters.map(({ before, after }) => ({ revenue: +after, trend: [Number(before)], products: {} }));
    return createFormats(locale, currency, totals);
  }, [locale, currency, quarters]);
  const amount = (total?: string | null) => (total ? <bdi>{exact(+total)}</bdi> : words.noValue);

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="scroller" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th>{words.quarter}</th>
            <th>
              {words.now} <span className="caption">{undoing ? currency : earlier}</span>
            </th>
            <th>
              {words.afterwards} <span className="caption">{undoing ? earlier : currency}</span>
            </th>
          </tr>
        </thead>
        <tbody>
          {quarters.map(({ quarter, before, after, partial }) => {
            const [now, next] = undoing ? [after, before] : [before, after];
            return (
              <tr key={quarter}>
                <th scope="row">
                  {full(quarter)}
                  {partial && !undoing && <p className="caption">{words.partial}</p>}
                </th>
                <td>{amount(now)}</td>
                <td>
                  <strong>{amount(next)}</strong>
                  {now && next && !currency_before && (
                    <p className="caption">
                      <bdi>{exactSigned(+next - +now)}</bdi>
                    </p>
                  )}
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
