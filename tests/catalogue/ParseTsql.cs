// Parses NUL-separated T-SQL batches from standard input, and prints a line for each:
// "ok ROWS", with the most rows in one VALUES list, or "error MESSAGE".
using System;
using System.Collections.Generic;
using System.IO;
using System.Text;
using Microsoft.SqlServer.TransactSql.ScriptDom;

class ParseTsql : TSqlFragmentVisitor
{
    int mostRows;

    public override void Visit(ValuesInsertSource source)
    {
        mostRows = Math.Max(mostRows, source.RowValues.Count);
    }

    static void Main()
    {
        var input = new StreamReader(Console.OpenStandardInput(), Encoding.UTF8);
        foreach (var batch in input.ReadToEnd().Split('\0'))
        {
            IList<ParseError> errors;
            var tree = new TSql110Parser(true).Parse(new StringReader(batch), out errors);
            if (errors.Count > 0)
            {
                Console.WriteLine("error " + errors[0].Message.Replace('\n', ' '));
                continue;
            }
            var counter = new ParseTsql();
            tree.Accept(counter);
            Console.WriteLine("ok " + counter.mostRows);
        }
    }
}
