import { join } from 'node:path';
import { build } from 'tsdown';
import { DETAILS_VARIABLE, startSharedBroker } from './clusters.ts';
import { ROOT } from './paths.ts';

/** Builds the product and starts the one broker that test files share, unless serve.ts is running one. */
export default async function setup(): Promise<(() => Promise<void>) | undefined> {
  if (process.env[DETAILS_VARIABLE]) return undefined;
  await build({ cwd: ROOT });
  const { detailsFile, stop } = await startSharedBroker(join(ROOT, 'dist', 'main.js'));
  process.env[DETAILS_VARIABLE] = detailsFile;
  return stop;
}
