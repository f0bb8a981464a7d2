const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Names must stay text: use el().",
}));

module.exports = [
  require("@eslint/js").configs.recommended,
  {
    rules: {
      "no-undef": "off", // TypeScript knows the browser's names, and checks this.
      "no-restricted-properties": ["error", ...markup],
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      eqeqeq: ["error", "smart"],
    },
  },
];
