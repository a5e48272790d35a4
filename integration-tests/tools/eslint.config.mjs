// scripts/lint sets ESLINT_HOME to where ESLint is installed.
import { createRequire } from 'node:module';

const require = createRequire(`${process.env.ESLINT_HOME}/`);

export default [
  require('@eslint/js').configs.recommended,
  { languageOptions: { globals: require('globals').node } },
];
